"""Says which of a JVM's channels are being read, and what would give more. Logs have their own."""

from collections.abc import Iterator

from heapwatch_producers.jvm.discovery.attachment import Attachment
from heapwatch_producers.jvm.hsperfdata.reader import UNIFIED_FLAG, pause_advice
from heapwatch_producers.jvm.hsperfdata.readings import Reading
from heapwatch_producers.jvm.jfr.repository import Repository
from heapwatch_producers.live.files.heartbeat import HEARTBEAT_NS
from heapwatch_producers.live.source import PolledChannel
from heapwatch_producers.reading.inputs import display_name
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import Event, SourceStatus

NOT_PERMITTED = "This JVM is another user's. Run heapwatch as that user or as root, or --watch its GC log."
NO_CHANNEL = f"This JVM shares no counters and writes no GC log. Start it with {UNIFIED_FLAG}"


class JvmStatus:
    def __init__(self, attachment: Attachment, process: Process, now_ns: int) -> None:
        self._attachment = attachment
        self._channel = PolledChannel(process, "jvm status", now_ns - 1)
        self._beaten: tuple[int, str | None] | None = None
        self._running: set[tuple[str, str]] = set()

    def beat(
        self, now_ns: int, reading: Reading | None, recording: Repository | None, *, has_pauses: bool
    ) -> Iterator[Batch]:
        """`reading` is the counters' latest. `has_pauses` says that another channel gives single pauses."""
        advice = None if has_pauses else self._advice(reading)
        before, self._beaten = self._beaten, (now_ns // HEARTBEAT_NS, advice)
        if before == self._beaten:
            return
        stamp, statuses = self._stamp(now_ns), []
        if reading or advice:
            state = "following" if reading else "failing"
            statuses.append(SourceStatus(*stamp, self._attachment.source, "hsperfdata", state, 0, advice))
        if recording:
            source = display_name(recording.folder)
            statuses.append(SourceStatus(*stamp, source, "JFR repository", "following", recording.lag_bytes))
        info = [reading.info(stamp, max(now_ns - reading.started_ns, 0))] if reading and not before else []
        if events := [*info, *self._with_ended(stamp, statuses)]:
            yield self._channel.batch(events)

    def end(self, now_ns: int) -> Iterator[Batch]:
        if events := self._with_ended(self._stamp(now_ns), []):
            yield self._channel.batch(events)

    def _stamp(self, now_ns: int) -> Stamp:
        return self._channel.position(now_ns), now_ns, "wall"

    def _with_ended(self, stamp: Stamp, statuses: list[SourceStatus]) -> list[Event]:
        before, self._running = self._running, {(status.source, status.channel) for status in statuses}
        return [
            *statuses,
            *(SourceStatus(*stamp, *gone, "ended", 0) for gone in sorted(before - self._running)),
        ]

    def _advice(self, reading: Reading | None) -> str:
        if reading:
            return pause_advice(reading.version)
        return NO_CHANNEL if self._attachment.is_permitted else NOT_PERMITTED
