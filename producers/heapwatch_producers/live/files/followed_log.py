"""One followed log: a file and its rotations, their writer, and their status."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.live.files.chain import ROTATED_AWAY, Chain, Surroundings
from heapwatch_producers.live.files.heartbeat import Heartbeat, Status
from heapwatch_producers.live.files.log_file import LogFile
from heapwatch_producers.live.files.rotation import FileSet
from heapwatch_producers.live.files.runs import Run
from heapwatch_producers.live.files.subject import Subject
from heapwatch_producers.live.losses import Losses
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.rotated_names import is_current
from heapwatch_schemas.envelope import Batch

# Once in each such stretch of the clock, even a log that has not changed gets a whole look, and its older
# files are searched for lines that were written after they were renamed.
_RESCAN_NS = 10 * SECOND_NS
_RETRY_NS = 10 * SECOND_NS
# Holding a deleted file open keeps its disk space from the application.
_MOST_DELETED_BYTES = 64 << 20
_GONE_FILES_KEPT = 4

_log = logging.getLogger(__name__)


class Progress(NamedTuple):
    """Equal while there is nothing to save. A change of `shape` is saved at once."""

    shape: tuple[int, ...]
    delivered_bytes: int


class FollowedLog:
    def __init__(self, files: FileSet, subject: Subject, state: dict[str, Any] | None) -> None:
        self.files, self.subject = files, subject
        self._heartbeat, self._losses = Heartbeat(subject.path), Losses(subject.path)
        self._around = Surroundings(
            subject.new_stream,
            subject.writers.candidates,
            files.reopen,
            self._search,
            subject.is_over,
            subject.is_end_certain,
            self._losses.count,
        )
        # The first is the rotation. Each other is one file that was written to out of turn.
        self._chains = [Chain(self._around, chain) for chain in (state["chains"] if state else [{}])]
        self._scanned_ns: int | None = None
        self._failure: str | None = None
        self._failed_ns = self._looked_ns = 0
        # The only file that can bring news, while its writer runs.
        self._written: LogFile | None = None
        self._status: Status | None = None
        self._met_in: LogFile | None = None
        self.is_behind = True
        for file in self._known():
            subject.claims.restore(file)

    def state(self) -> dict[str, Any]:
        return {"chains": [chain.state() for chain in self._chains]}

    def progress(self) -> Progress:
        shape = tuple(chain.runs.version + len(chain.files) for chain in self._chains)
        return Progress(shape, sum(file.delivered for file in self._known()))

    @property
    def is_finished(self) -> bool:
        return not self.is_behind and all(chain.is_finished for chain in self._chains)

    @property
    def open_file(self) -> tuple[int, int] | None:
        """The device and inode of the file that is being written."""
        stat = next((file.content.stat() for file in self._chains[0].files[-1:] if file.content), None)
        return (stat.st_dev, stat.st_ino) if stat else None

    def problem(self) -> str | None:
        """Why nothing came of it, if nothing did."""
        return self._failure or (None if self._status else "no GC or memory records of a known format")

    def lag_bytes(self) -> int:
        unread = (file for file in self._known() if not file.is_done)
        return sum(file.content.unread_bytes(file.delivered) for file in unread if file.content)

    def is_idle(self, now_ns: int) -> bool:
        """Whether a poll would find nothing. This is all that a quiet log costs in a round."""
        file = self._written
        if self.is_behind or not file or now_ns // _RESCAN_NS != self._looked_ns // _RESCAN_NS:
            return False
        try:
            return file.is_idle() and self.subject.is_claimed() and not self.files.is_due()
        except OSError:
            return False

    def poll(self, now_ns: int) -> Iterator[Batch]:
        """About one piece. `is_behind` then says whether there is more."""
        if self._failure and abs(now_ns - self._failed_ns) < _RETRY_NS:
            return
        self.is_behind, self._looked_ns = False, now_ns
        try:
            self._scan_if_due(now_ns)
            for chain in list(self._chains):
                for run, batch in chain.read(now_ns):
                    yield from self.subject.outgoing(run, batch)
                self.is_behind |= chain.is_behind
            self._failure = None
        except Exception as error:
            self._fail(error, now_ns)
        yield from self._report(now_ns)
        is_plain = len(self._chains) == 1 and self._chains[0].files and not (self.is_behind or self._failure)
        self._written = self._chains[0].files[-1] if is_plain else None

    def keep_track(self, now_ns: int) -> None:
        """While nothing can be delivered: opens new files before they rotate away, and reads none."""
        self._written = None
        self._scan_if_due(now_ns)
        held_bytes = 0
        for file in reversed(self._known()):
            if file.content and file.content.is_deleted():
                unread_bytes = file.content.unread_bytes(file.delivered)
                held_bytes += file.delivered + unread_bytes
                if held_bytes > _MOST_DELETED_BYTES:
                    file.close()
                    file.may_hold_more = unread_bytes > 0
            elif file.content:
                file.may_hold_more |= file.content.unread_bytes(file.delivered) > 0

    def close(self) -> None:
        for file in self._known():
            file.close()

    def _known(self) -> list[LogFile]:
        return [file for chain in reversed(self._chains) for file in chain.files]

    def _scan_if_due(self, now_ns: int) -> None:
        last = self._chains[0].files[-1:]
        # A finished log is watched closely at first: its writer may be one that closes it after each line.
        is_recent = bool(last) and last[0].is_done and now_ns - last[0].written_ns < 30 * _RESCAN_NS
        if (
            is_recent
            or self._scanned_ns is None
            or now_ns // _RESCAN_NS != self._scanned_ns // _RESCAN_NS
            or self.files.is_due()
        ):
            self._scan(now_ns)

    def _search(self, now_ns: int, anew: bool) -> bool:
        if anew:
            self._scan(now_ns)
        return not self.files.is_waiting

    def _scan(self, now_ns: int) -> None:
        new, main = self.files.scan(self._known(), now_ns), self._chains[0]
        self._scanned_ns = now_ns
        for chain in list(self._chains):
            for file in [
                file for file in chain.files if file.is_done and file.content and not chain.is_behind
            ]:
                self._revive_if_grown(chain, file)
        last = main.files[-1] if main.files else None
        older = [file for file in new if not is_current(file.name or ".")]
        if last and older and last.content and last.content.is_deleted() and not last.has_copy:
            # The rotation went all the way round between two looks, and may have gone further.
            self._losses.count(ROTATED_AWAY)
        for file in new:
            if file in older and last and last.name and is_current(last.name):
                self._chains.append(Chain(self._around, {}))
                self._chains[-1].append(file)
            else:
                main.append(file)
        if not self.files.is_waiting:
            self._forget_gone()

    def _revive_if_grown(self, chain: Chain, file: LogFile) -> None:
        if file.is_passed_over or not file.content or not file.content.read(file.delivered, 1):
            file.close()
            return
        file.is_done = False
        if file is chain.files[-1]:
            chain.revivals += 1
        else:
            chain.files.remove(file)
            self._chains.append(Chain(self._around, {"runs": chain.runs.state()}))
            self._chains[-1].append(file)

    def _forget_gone(self) -> None:
        for chain in self._chains:
            gone = [file for file in chain.files if file.is_done and file.name is None]
            kept = gone[-_GONE_FILES_KEPT:] if chain is self._chains[0] else []
            chain.files = [file for file in chain.files if file not in gone or file in kept]
        self._chains[1:] = [chain for chain in self._chains[1:] if chain.files]

    def _fail(self, error: Exception, now_ns: int) -> None:
        """One file must not stop the others. One that a reader refuses or trips over is given up."""
        is_expected = isinstance(error, OSError | UnreadableError)
        failure = (getattr(error, "strerror", None) or str(error)) if is_expected else "the reader failed"
        if failure != self._failure:
            _log.warning("cannot read %s: %s", self.subject.path, failure, exc_info=not is_expected)
        self._failure, self._failed_ns = failure, now_ns
        for chain in self._chains:
            if chain.abandon(skip_file=not isinstance(error, OSError)):
                self._losses.count("file refused by its reader")

    def _report(self, now_ns: int) -> Iterator[Batch]:
        main = self._chains[0]
        run: Run | None = next((run for run in reversed(main.runs.all) if run.last_ns), None)
        process = self.subject.process_of(run)
        yield from self._losses.report(process, now_ns)
        if main.told and (known := main.told.format):
            if not main.is_finished and self._met_in is not main.files[-1] and not self.subject.is_claimed():
                self._met_in = main.files[-1]
                self.subject.meet_writers(known.runtime)
            output, main.told = main.told.output, None
            self._status = Status(
                known.name, "buffered" if output.is_buffered else "following", output.advice
            )
        status = self._status or self.subject.status_while_empty
        status = status or (Status("log", "failing", None) if self._failure else None)
        if process is None or status is None:
            return
        time_ns = now_ns
        if self._failure:
            status = status._replace(state="failing", advice=self._failure)
        elif not main.files:
            status = status if self.subject.is_claimed() else status._replace(state="ended")
        elif main.is_finished:
            status, time_ns = status._replace(state="ended"), min(main.files[-1].written_ns, now_ns)
        if self._heartbeat.is_due(process, status, now_ns):
            yield from self._heartbeat.beat(process, status, self.lag_bytes(), time_ns, now_ns)
