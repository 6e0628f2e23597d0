"""Reads one running JVM through all the channels that it offers."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_producers.jvm.discovery.attachment import Attachment
from heapwatch_producers.jvm.discovery.open_files import latest_events, open_files
from heapwatch_producers.jvm.discovery.ownership import COUNTERS, JFR, LOG, PAUSES, Ownership
from heapwatch_producers.jvm.discovery.status import JvmStatus
from heapwatch_producers.jvm.hsperfdata.polling import CounterPoller
from heapwatch_producers.jvm.jfr.repository import Repository
from heapwatch_producers.live.files.subject import Sift
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.source import PolledChannel
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.rotated_names import base_name
from heapwatch_schemas.envelope import Batch, Process

# A lesser channel waits for a better one to report the same collection. A log's lines are read in the
# next round. JFR flushes once a second, and a collection is held back for one more flush.
_WAIT_FOR_LOG_NS = SECOND_NS // 2
_WAIT_FOR_JFR_NS = 4 * SECOND_NS
_WAIT_FOR_BACKLOG_NS = 120 * SECOND_NS
# Counters that only stand by for a log are read this often: well within the silence that lets them take over.
_STANDING_BY_NS = 10 * SECOND_NS
# A recording starts after the JVM does, and `jcmd` can start one or a log at any time.
_SEARCH_EVERY_ROUND_NS = 10 * SECOND_NS
_SEARCH_NS = 15 * SECOND_NS
_SEARCH_NS_PER_DESCRIPTOR = 20 * MILLISECOND_NS

_log = logging.getLogger(__name__)


def _channel_of(log: Path) -> str:
    """The same for every file of a rotation, and for every path that leads to them."""
    with suppress(OSError):
        return f"{LOG} {log.parent.stat().st_ino}/{base_name(log.name)}"
    return f"{LOG} {log}"


class Jvm:
    def __init__(
        self, host: Host, attachment: Attachment, process: Process, state: Path, now_ns: int
    ) -> None:
        self.process = process
        self._host, self._attachment = host, attachment
        self._ownership = Ownership(state, now_ns)
        self._counters = attachment.counters and CounterPoller(attachment.counters, process)
        self._repository: Repository | None = None
        self._logs: set[str] = set()
        self._held: dict[str, deque[tuple[int, Batch]]] = {JFR: deque(), COUNTERS: deque()}
        self._status = JvmStatus(attachment, process, now_ns)
        self._handovers = PolledChannel(process, "jvm handovers", now_ns - 1)
        self._found_ns = self._next_search_ns = self._counters_read_ns = now_ns
        self._is_new = True
        self._resting_period: int | None = None
        self._has_collected = self._have_counters_waited = False
        host.sift_logs_of(process, self._sift_for)

    def is_resting(self, now_ns: int) -> bool:
        """Whether its log tells everything, and nothing else is due yet."""
        return self._resting_period == now_ns // _STANDING_BY_NS

    def poll(self, now_ns: int, *, has_ended: bool = False) -> Iterator[Batch]:
        is_first = self._is_new
        if is_first:
            self._search(now_ns)
            self._is_new = False
        self._read_counters(now_ns, at_once=is_first or has_ended)
        if is_first and self._counters and self._counters.reading:
            self._host.processes.note_runtime_start(self.process.id, self._counters.reading.started_ns)
        self._read_repository(now_ns, has_ended=has_ended)
        yield from self._release(now_ns, has_ended=has_ended)
        if has_ended and self._host.is_read_out(self.process):
            self._ownership.finish()
        if missed := self._ownership.take_missed():
            position = self._handovers.position(now_ns)
            yield self._handovers.batch([event._replace(position=position) for event in missed])
        if has_ended:
            yield from self._status.end(now_ns)
            self._attachment.close()
            return
        yield from self._heartbeat(now_ns)
        is_young = now_ns < self._found_ns + _SEARCH_EVERY_ROUND_NS
        if not is_first and (is_young or (now_ns >= self._next_search_ns and self._has_collected)):
            self._search(now_ns)
        may_rest = not (is_young or any(self._held.values())) and self._do_counters_stand_by()
        self._resting_period = now_ns // _STANDING_BY_NS if may_rest else None
        self._have_counters_waited |= may_rest

    def _search(self, now_ns: int) -> None:
        pid, flags = self._attachment.pid, self._attachment.flags
        found = open_files(pid, flags)
        self._next_search_ns = now_ns + max(_SEARCH_NS, found.descriptors * _SEARCH_NS_PER_DESCRIPTOR)
        self._has_collected = self._counters is None
        logs = found.logs
        if self._is_new and self._attachment.logs_to_container and (path := self._host.container_log(pid)):
            logs.append(path)
        for path in logs:
            if (channel := _channel_of(path)) not in self._logs:
                self._logs.add(channel)
                # A log that is also watched, or was resumed, has been read before it could be sifted.
                self._ownership.claim(channel, latest_events(path, self.process))
                self._host.follow(path, self.process, partial(self._sift_log, channel))
        known = self._repository
        if found.repository and not (known and (known.is_recording or known.folder == found.repository)):
            self._repository = Repository(found.repository, self.process)

    def _sift_for(self, path: Path) -> Sift:
        """A pattern can find a new log before the next search does."""
        self._next_search_ns, self._has_collected, self._resting_period = 0, True, None
        return partial(self._sift_log, _channel_of(path))

    def _sift_log(self, channel: str, batch: Batch) -> Batch:
        self._ownership.heard(channel, time.time_ns())
        return self._ownership.sift(channel, batch)

    def _do_counters_stand_by(self) -> bool:
        ownership = self._ownership
        return ownership.owner(PAUSES) in self._logs and not (
            self._repository or ownership.owns_any(COUNTERS)
        )

    def _read_counters(self, now_ns: int, *, at_once: bool) -> None:
        unread_ns = abs(now_ns - self._counters_read_ns)
        is_due = at_once or now_ns // _STANDING_BY_NS != self._counters_read_ns // _STANDING_BY_NS
        if not is_due and self._do_counters_stand_by():
            self._have_counters_waited = True
            return
        # If the agent was held up, what the log told of long ago would look like collections that it missed.
        is_stale = self._have_counters_waited and unread_ns > 2 * _STANDING_BY_NS
        self._counters_read_ns, self._have_counters_waited = now_ns, False
        try:
            batches = self._counters.poll() if self._counters else []
        except (OSError, ValueError, UnreadableError) as error:
            _log.warning("the counters of JVM %d can no longer be read: %s", self._attachment.pid, error)
            self._counters, batches = None, []
        if is_stale:
            self._ownership.excuse_silence(now_ns)
        if batches:
            self._has_collected = True
            self._ownership.heard(COUNTERS, now_ns)
            self._held[COUNTERS] += ((now_ns, batch) for batch in batches)

    def _read_repository(self, now_ns: int, *, has_ended: bool) -> None:
        if not (repository := self._repository):
            return
        was_recording, batches = repository.is_recording, list(repository.poll())
        if has_ended:
            batches += repository.close()
        self._held[JFR] += ((now_ns, batch) for batch in batches)
        if batches:
            self._ownership.heard(JFR, now_ns)
        if (was_recording or batches) and not repository.is_recording:
            self._ownership.retire(JFR, time.time_ns())

    def _release(self, now_ns: int, *, has_ended: bool) -> Iterator[Batch]:
        if not any(self._held.values()):
            return
        wait_ns = _WAIT_FOR_LOG_NS if self._logs else 0
        if self._logs and self._host.files.has_backlog(self.process):
            wait_ns = _WAIT_FOR_BACKLOG_NS
        for channel, held in self._held.items():
            while held and (has_ended or abs(now_ns - held[0][0]) >= wait_ns):
                if (batch := self._ownership.sift(channel, held.popleft()[1])).events:
                    yield batch
            if self._repository and (self._repository.is_recording or held):
                wait_ns = max(
                    wait_ns, _WAIT_FOR_BACKLOG_NS if self._repository.lag_bytes else _WAIT_FOR_JFR_NS
                )

    def _heartbeat(self, now_ns: int) -> Iterator[Batch]:
        recording = self._repository if self._repository and self._repository.is_recording else None
        has_pauses = bool(self._logs or recording) and self._ownership.owner(PAUSES) != COUNTERS
        reading = self._counters.reading if self._counters else None
        return self._status.beat(now_ns, reading, recording, has_pauses=has_pauses)
