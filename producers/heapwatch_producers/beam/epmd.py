"""Asks a host's port mapper which nodes it has, and where they listen."""

import os
import re
import socket
import struct
from typing import NamedTuple

from heapwatch_core.errors import HeapwatchError, UnavailableError

TIMEOUT_SECONDS = 10.0

_NAMES_REQUEST, _PORT_REQUEST, _PORT_REPLY = b"n", b"z", b"w\0"
_FOREIGN_NODE = 72
_MAX_REPLY_BYTES = 1 << 20
_NAME = r"[\w.-]{1,200}"


class Listener(NamedTuple):
    port: int
    # The newest version of the handshake that the node speaks: 5 until OTP 22, then 6.
    version: int = 6
    # Written in C, Java or the like. An emulator never registers so, even when it is hidden.
    is_foreign: bool = False


class NodeAddress(NamedTuple):
    name: str
    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> NodeAddress:
        found = re.fullmatch(rf":?['\"]?({_NAME})@({_NAME})['\"]?(?::(\d{{1,5}}))?", text.strip(), re.ASCII)
        if not found or int(found[3] or 1) not in range(1, 1 << 16):
            raise HeapwatchError(f"beam_nodes: {text!r} is no node: write NAME@HOST or NAME@HOST:PORT")
        return cls(found[1], found[2], int(found[3]) if found[3] else None)

    def __str__(self) -> str:
        return f"{self.name}@{self.host}"


def epmd_port() -> int:
    """Where Erlang's own programs would look."""
    text = os.environ.get("ERL_EPMD_PORT") or "4369"
    if not text.isdecimal() or int(text) not in range(1, 1 << 16):
        raise HeapwatchError(f"ERL_EPMD_PORT is {text!r}, which is no port number")
    return int(text)


def node_names(host: str, port: int) -> list[str]:
    reply = _ask(host, port, _NAMES_REQUEST)[4:].decode(errors="replace")
    return re.findall(rf"^name ({_NAME}) at port", reply, re.MULTILINE | re.ASCII)


def listener_of(node: NodeAddress, port: int) -> Listener:
    if node.port:
        return Listener(node.port)
    reply = _ask(node.host, port, _PORT_REQUEST + node.name.encode())
    if not reply.startswith(_PORT_REPLY) or len(reply) < 8:
        raise UnavailableError(f"The node is down: epmd on {node.host} does not list {node.name}.")
    node_port, node_type, version = struct.unpack_from(">HBxH", reply, 2)
    return Listener(node_port, version, node_type == _FOREIGN_NODE)


def _ask(host: str, port: int, request: bytes) -> bytes:
    try:
        with socket.create_connection((host, port), TIMEOUT_SECONDS) as connection:
            connection.sendall(struct.pack(">H", len(request)) + request)
            with connection.makefile("rb") as reply:
                return reply.read(_MAX_REPLY_BYTES)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnavailableError(
            f"The node is down or out of reach: no epmd at {host}:{port} ({reason})."
        ) from None
