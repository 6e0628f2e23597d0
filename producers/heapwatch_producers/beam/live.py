"""Polls running nodes: those named in the settings, or else those that the local epmd lists."""

from collections.abc import Iterator
from contextlib import suppress

import psutil

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.beam.allocators import DamagedTermError, Sample, advice_on
from heapwatch_producers.beam.epmd import NodeAddress, epmd_port
from heapwatch_producers.beam.node_readings import Node, Reading, events_of
from heapwatch_producers.beam.pollers import DAMAGED_ADVICE, Access, LocalNodes, NodePoller
from heapwatch_producers.live.files.heartbeat import Heartbeat, Status
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.source import PolledChannel, Source
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import ProcessExit

_CHANNEL = "Erlang distribution"
# A process starts a little before its emulator does, or a little more under a start script.
_START_TOLERANCE_SECONDS = 60


class _WatchedNode:
    """One name through its restarts. Until a node first answers, its status has a process of its own."""

    def __init__(self, address: NodeAddress, access: Access, host: Host, now_ns: int) -> None:
        self._address, self._host = address, host
        self.poller = NodePoller(address, access)
        self._channel = PolledChannel(self._remote(str(address), host.settings.host), _CHANNEL, now_ns - 1)
        self._previous: Reading | None = None
        self._is_local = False
        self._heartbeat = Heartbeat(str(address))
        self._status: Status | None = None

    @property
    def is_following(self) -> bool:
        return self._status is not None and self._status.state == "following"

    def poll(self, now_ns: int) -> Iterator[Batch]:
        outcomes = [self.poller.outcomes.popleft() for _ in range(len(self.poller.outcomes))]
        if readings := [outcome for outcome in outcomes if isinstance(outcome, Reading)]:
            yield from self._take(readings[-1], now_ns)
        if outcomes and isinstance(outcomes[-1], str):
            self._status = Status(_CHANNEL, "failing", outcomes[-1])
        yield from self._beat(now_ns)

    def end(self, now_ns: int) -> Iterator[Batch]:
        self.poller.stop()
        self._status = self._status and Status(_CHANNEL, "ended", None)
        yield from self._exit(now_ns)
        yield from self._beat(now_ns)

    def _take(self, reading: Reading, now_ns: int) -> Iterator[Batch]:
        if self._previous is None or _run(reading.node) != _run(self._previous.node):
            yield from self._exit(now_ns)
            local = self._local(reading, now_ns)
            process = local or self._remote(reading.node.name, *_run(reading.node))
            self._channel = PolledChannel(process, _CHANNEL, now_ns - 1)
            self._previous, self._is_local = None, local is not None
        position = self._channel.position(now_ns)
        previous, self._previous = self._previous, reading
        try:
            events = events_of(
                reading, previous, Sample(position, now_ns, "wall", position // MILLISECOND_NS)
            )
        except DamagedTermError:
            self._status = Status(_CHANNEL, "failing", DAMAGED_ADVICE)
        else:
            self._status = Status(_CHANNEL, "following", advice_on(reading.instances))
            yield self._channel.batch(events)

    def _beat(self, now_ns: int) -> Iterator[Batch]:
        if self._status and self._heartbeat.is_due(self._channel.process, self._status, now_ns):
            yield from self._heartbeat.beat(self._channel.process, self._status, 0, now_ns, now_ns)

    def _exit(self, now_ns: int) -> Iterator[Batch]:
        """The host reports how its own processes end."""
        if self._previous and not self._is_local:
            yield self._channel.batch(
                [ProcessExit(self._channel.position(now_ns), now_ns, "wall", "unknown")]
            )

    def _local(self, reading: Reading, now_ns: int) -> Process | None:
        """Behind a forwarded port or in a container, the node's pid is some other process's here."""
        node = reading.node
        with suppress(psutil.Error):
            if node.is_on_this_host and (found := psutil.Process(node.pid)).name().startswith("beam"):
                started_seconds = (now_ns - reading.uptime_ns) / SECOND_NS
                if abs(found.create_time() - started_seconds) < _START_TOLERANCE_SECONDS:
                    process = self._host.local_process(node.pid, "beam", self._address.name)
                    return process._replace(labels=process.labels | {"beam.node": node.name})
        return None

    def _remote(self, name: str, *identity: str | int) -> Process:
        process_id = stable_id(name, *identity)
        return self._host.described(process_id, "beam", self._address.name, {"beam.node": name})


def _run(node: Node) -> tuple[int, int]:
    return node.pid, node.incarnation


class Nodes:
    def __init__(self, host: Host, access: Access, named: frozenset[NodeAddress]) -> None:
        self._host, self._access, self._named = host, access, named
        self._local = None if named else LocalNodes(access)
        self._watched: dict[NodeAddress, _WatchedNode] = {}

    def poll(self, now_ns: int) -> Iterator[Batch]:
        wanted = self._local.addresses if self._local else self._named
        for address in sorted(wanted - self._watched.keys(), key=str):
            self._watched[address] = _WatchedNode(address, self._access, self._host, now_ns)
        for address, node in list(self._watched.items()):
            # A node that still answers is kept, even if epmd has died.
            if address in wanted or node.is_following:
                yield from node.poll(now_ns)
            else:
                yield from self._watched.pop(address).end(now_ns)

    def close(self) -> None:
        if self._local:
            self._local.stop()
        for node in self._watched.values():
            node.poller.stop()


def sources(host: Host) -> list[Source]:
    settings = host.settings
    named = frozenset(map(NodeAddress.parse, settings.beam_nodes))
    if named and not settings.beam_cookie_file:
        raise HeapwatchError("beam_nodes needs beam_cookie_file: a file that holds the nodes' cookie")
    if not settings.beam_cookie_file or not (named or settings.discover):
        return []
    # Each new name stays in the node's atom table for good, and two peers cannot share one.
    own_name = f"heapwatch_{stable_id(settings.host, str(host.state_folder.resolve())):016x}@heapwatch"
    access = Access(own_name, settings.beam_cookie_file, epmd_port(), settings.beam_poll_seconds)
    access.cookie()
    return [Nodes(host, access, named)]
