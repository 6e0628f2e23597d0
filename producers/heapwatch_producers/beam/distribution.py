"""Calls functions on a node over Erlang distribution, as a hidden node that offers nothing of its own."""

import hashlib
import hmac
import ipaddress
import secrets
import socket
import struct
import time
from collections.abc import Sequence

from heapwatch_core.errors import UnavailableError
from heapwatch_producers.beam.allocators import DamagedTermError, Term
from heapwatch_producers.beam.epmd import TIMEOUT_SECONDS, Listener
from heapwatch_producers.beam.external_terms import MAX_TERM_BYTES, Pid, decode, encode

type Call = tuple[str, str, list[Term]]

# The capabilities that any release demands, from OTP's dist.hrl. Without "published", we are hidden;
# without the atom cache and fragments, each message is a whole term.
_FLAGS_22 = 0x04 | 0x10 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800 | 0x10000 | 0x20000 | 0x40000
_FLAGS = _FLAGS_22 | 1 << 24 | 1 << 25 | 1 << 26 | 1 << 34
_PASS_THROUGH = b"p"
_SEND_TO_NAME = 6
# A node drops a peer that is silent for its net_ticktime, which is 60 s unless it was shortened.
_TICK_SECONDS = 1.0
_SHORT, _LONG = struct.Struct(">H"), struct.Struct(">I")
_NOT_DISTRIBUTION = (
    "The node does not speak plain Erlang distribution. Distribution over TLS is not supported."
)


class RefusedError(UnavailableError):
    """The node is up, and will not have us. It writes each attempt to its own log."""


class Connection:
    """Its methods raise OSError, DamagedTermError or UnavailableError, after which it is of no more use."""

    def __init__(self, connected: socket.socket, own_name: str) -> None:
        self._socket = connected
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Tells this connection's pid from that of an earlier one. OTP 22 keeps two bits of it.
        self._pid = Pid(own_name, secrets.randbelow(3) + 1)
        self._deadline = 0.0

    @property
    def is_to_this_host(self) -> bool:
        peer = self._socket.getpeername()[0]
        return ipaddress.ip_address(peer).is_loopback or peer == self._socket.getsockname()[0]

    def shake_hands(self, listener: Listener, cookie: str) -> None:
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        challenge = self._introduce(listener.version)
        own_challenge = secrets.randbits(32)
        self._send(_SHORT, b"r" + _LONG.pack(own_challenge) + _digest(cookie, challenge))
        try:
            answer = self._receive(_SHORT)
        except ConnectionError:
            answer = b""
        if not hmac.compare_digest(answer, b"a" + _digest(cookie, own_challenge)):
            raise RefusedError("The node refuses the cookie: put its own in beam_cookie_file.")

    def _introduce(self, version: int) -> int:
        """Gives the node's challenge."""
        name = self._pid.node.encode()
        if version < 6:
            self._send(_SHORT, struct.pack(">cHI", b"n", 5, _FLAGS_22) + name)
        else:
            self._send(_SHORT, struct.pack(">cQIH", b"N", _FLAGS, self._pid.creation, len(name)) + name)
        try:
            status = self._receive(_SHORT)
        except ConnectionError:
            raise RefusedError(_NOT_DISTRIBUTION) from None
        if status == b"salive":
            # It has not yet noticed that our last connection is dead.
            self._send(_SHORT, b"strue")
        elif status not in (b"sok", b"sok_simultaneous"):
            allowed = f"The node does not let {self._pid.node} connect: add it with net_kernel:allow/1."
            raise RefusedError(allowed if status == b"snot_allowed" else _NOT_DISTRIBUTION)
        message = self._receive(_SHORT)
        at = {b"n": 7, b"N": 9}.get(message[:1])
        if at is None or len(message) < at + 4:
            raise RefusedError(_NOT_DISTRIBUTION)
        return int.from_bytes(message[at : at + 4])

    def call(self, calls: Sequence[Call]) -> list[Term]:
        """The results in order, after one round trip. A call that fails gives `("badrpc", reason)`."""
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        control = _PASS_THROUGH + encode((_SEND_TO_NAME, self._pid, "", "rex"))
        requests = (
            ("$gen_call", (self._pid, tag), ("call", *call, "user")) for tag, call in enumerate(calls)
        )
        self._send(_LONG, *(control + encode(request) for request in requests))
        results: dict[int, Term] = {}
        while len(results) < len(calls):
            message = self._receive(_LONG)
            match decode(message[1:]) if message else None:
                case [_, (int(tag), result)] if tag in range(len(calls)):
                    results[tag] = result
        return [results[tag] for tag in range(len(calls))]

    def idle(self, seconds: float) -> None:
        """Keeps the connection alive for up to that long, and returns early only by raising."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            # Also after each of the node's own ticks, which can come sooner than our wait ends.
            self._send(_LONG, b"")
            self._socket.settimeout(min(left, _TICK_SECONDS))
            try:
                self._socket.recv(1, socket.MSG_PEEK)
            except TimeoutError:
                continue
            self._deadline = time.monotonic() + TIMEOUT_SECONDS
            self._receive(_LONG)

    def _send(self, length: struct.Struct, *messages: bytes) -> None:
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._socket.sendall(b"".join(length.pack(len(message)) + message for message in messages))

    def _receive(self, length: struct.Struct) -> bytes:
        [size] = length.unpack(self._read(length.size))
        if size > MAX_TERM_BYTES:
            raise DamagedTermError
        return self._read(size)

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._socket.settimeout(left)
            if not (piece := self._socket.recv(size - len(data))):
                raise ConnectionError("it closed the connection")
            data += piece
        return bytes(data)


def _digest(cookie: str, challenge: int) -> bytes:
    return hashlib.md5(f"{cookie}{challenge}".encode(), usedforsecurity=False).digest()
