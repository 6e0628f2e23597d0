"""The threads that talk to nodes and to epmd, so that nothing else ever waits on one."""

import socket
import threading
from collections import deque
from pathlib import Path
from typing import NamedTuple

from heapwatch_core.errors import HeapwatchError
from heapwatch_core.secrets import secret_text
from heapwatch_producers.beam import epmd, node_readings
from heapwatch_producers.beam.allocators import DamagedTermError
from heapwatch_producers.beam.distribution import Connection, RefusedError
from heapwatch_producers.beam.epmd import NodeAddress
from heapwatch_producers.beam.node_readings import Reading

DAMAGED_ADVICE = "The node's answer is not what an Erlang node gives."

# A node logs each refusal, so the same cookie is offered only this often.
_REFUSED_SECONDS = 60
_LOCAL_HOST = "127.0.0.1"


class Access(NamedTuple):
    own_name: str
    cookie_file: Path
    epmd_port: int
    period_seconds: float

    def cookie(self) -> str:
        """Read anew each time, so that a changed cookie needs no restart."""
        return (secret_text(None, self.cookie_file) or "").strip()


class _Repeating:
    def __init__(self, name: str, access: Access) -> None:
        self._access = access
        self._stopping = threading.Event()
        threading.Thread(target=self._repeat, name=name, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self) -> None:
        self._attempt()
        while not self._stopping.wait(self._access.period_seconds):
            self._attempt()

    def _attempt(self) -> None:
        raise NotImplementedError


class NodePoller(_Repeating):
    def __init__(self, address: NodeAddress, access: Access) -> None:
        self._address = address
        # Readings, and what went wrong. Counters are cumulative, so to drop an old reading loses no counts.
        self.outcomes: deque[Reading | str] = deque(maxlen=2)
        self._refused_cookie: str | None = None
        self._attempts_to_skip = 0
        super().__init__(f"beam {address}", access)

    def _attempt(self) -> None:
        try:
            self._connect(self._access.cookie())
        except HeapwatchError as error:
            self.outcomes.append(str(error))
        except DamagedTermError:
            self.outcomes.append(DAMAGED_ADVICE)
        except TimeoutError:
            self.outcomes.append(
                f"The node gave no answer in {epmd.TIMEOUT_SECONDS:.0f} s: it is frozen or out of reach."
            )
        except (OSError, UnicodeError) as error:
            self.outcomes.append(
                f"The node is down or out of reach: {getattr(error, 'strerror', None) or error}."
            )

    def _connect(self, cookie: str) -> None:
        if cookie == self._refused_cookie and self._attempts_to_skip:
            self._attempts_to_skip -= 1
            return
        listener = epmd.listener_of(self._address, self._access.epmd_port)
        with socket.create_connection((self._address.host, listener.port), epmd.TIMEOUT_SECONDS) as connected:
            connection = Connection(connected, self._access.own_name)
            try:
                connection.shake_hands(listener, cookie)
            except RefusedError:
                self._refused_cookie = cookie
                self._attempts_to_skip = int(_REFUSED_SECONDS / self._access.period_seconds)
                raise
            node = node_readings.identify(connection)
            while not self._stopping.is_set():
                self.outcomes.append(node_readings.read(connection, node))
                connection.idle(self._access.period_seconds)


class LocalNodes(_Repeating):
    """The emulators that this host's epmd lists."""

    def __init__(self, access: Access) -> None:
        self.addresses: frozenset[NodeAddress] = frozenset()
        super().__init__("beam epmd", access)

    def _attempt(self) -> None:
        port = self._access.epmd_port
        try:
            listed = [NodeAddress(name, _LOCAL_HOST) for name in epmd.node_names(_LOCAL_HOST, port)]
        except HeapwatchError:
            listed = []
        self.addresses = frozenset(
            node for node in listed if node in self.addresses or self._is_emulator(node)
        )

    def _is_emulator(self, node: NodeAddress) -> bool:
        try:
            return not epmd.listener_of(node, self._access.epmd_port).is_foreign
        except HeapwatchError:
            return False
