"""What a followed log is about: its labels, the processes behind it, and whether they have ended."""

from collections.abc import Callable, Iterator, Mapping
from datetime import tzinfo
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.live.files.chain import Chain
from heapwatch_producers.live.files.claims import SegmentClaims
from heapwatch_producers.live.files.heartbeat import Status
from heapwatch_producers.live.files.log_file import LogFile
from heapwatch_producers.live.files.runs import Run
from heapwatch_producers.live.labels import SERVICE, VERSION, Labeller
from heapwatch_producers.live.system.open_files import Holder
from heapwatch_producers.live.system.pod_labels import CONTAINER_NAME
from heapwatch_producers.live.system.processes import LocalProcess, LocalProcesses, exit_batch
from heapwatch_producers.live.system.writers import Writers
from heapwatch_producers.reading.inputs import display_name
from heapwatch_producers.reading.reader import Origin
from heapwatch_producers.reading.stream import Stream
from heapwatch_producers.runtimes import runtime_modules
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import ProcessExit

type Sift = Callable[[Batch], Batch]

# A file that nobody holds open is finished after this long. Each time that proves wrong, it quadruples.
QUIET_NS = 5 * SECOND_NS
_ENDED_NS = attrgetter("ended_ns")


class Shared(NamedTuple):
    """What all of a host's logs have in common."""

    labeller: Labeller
    processes: LocalProcesses
    claims: SegmentClaims
    zone: tzinfo | None


class Subject:
    def __init__(
        self,
        shared: Shared,
        location: str,
        labels: Mapping[str, str],
        find_holders: Callable[[], list[Holder]] = list,
        is_complete: Callable[[], bool] | None = None,
    ) -> None:
        """`is_complete` is for a source whose end is known, and need not be guessed from silence."""
        self.location, self.path = location, display_name(location)
        self.labels, self.claims = dict(labels), shared.claims
        self._name = labels.get(CONTAINER_NAME) or Path(self.path).stem
        self.writers = Writers(shared.processes, find_holders, self._name, self.labels)
        self._shared, self._is_complete = shared, is_complete
        self._sifts: dict[int, Sift | None] = {}
        # What to report until the format is known.
        self.status_while_empty: Status | None = None

    def belongs_to(self, process: Process, sift: Sift | None) -> None:
        self.writers.claim(self._shared.processes.get(process.id) or LocalProcess(process))
        claimed = {local.process.id for local in self.writers.claims}
        sifts = self._sifts | ({process.id: sift} if sift else {})
        self._sifts = {process_id: sift for process_id, sift in sifts.items() if process_id in claimed}

    def add_labels(self, labels: Mapping[str, str]) -> None:
        """For a log that was discovered before a pattern matched it. Labels that it has are kept."""
        self.labels.update({**labels, **self.labels})
        for local in self.writers.claims:
            if local.start_ns:
                self._shared.processes.relabel(local, self.labels)

    def meet_writers(self, runtime: str) -> None:
        """As soon as the format is known: a runtime may hold its first record back until it exits."""
        for local in self.writers.candidates(runtime):
            self._sift(local.process)

    def is_claimed(self) -> bool:
        """Whether a process that may still write to it is running."""
        return None in map(_ENDED_NS, self.writers.claims)

    def new_stream(self, current_file: Callable[[], LogFile]) -> Stream:
        def distinguish(segment: int) -> int:
            return self.claims.segment_for(segment, current_file(), self.path)

        return Stream(self._describe, distinguish, self._shared.zone)

    def process_of(self, run: Run | None) -> Process | None:
        if run is None:
            return self.writers.claims[0].process if self.writers.claims else None
        if local := run.is_local and self._shared.processes.get(run.process.id):
            if "log.file.path" not in local.labels:
                self._shared.processes.relabel(local, {"log.file.path": self.path} | self.labels)
            run.process = local.process
        return run.process

    def outgoing(self, run: Run, batch: Batch) -> Iterator[Batch]:
        process = self.process_of(run) or batch.process
        batch = batch._replace(process=process)
        if exits := [event for event in batch.events if type(event) is ProcessExit]:
            batch = batch._replace(events=[event for event in batch.events if type(event) is not ProcessExit])
            if local := self._shared.processes.get(process.id):
                local.ran_out |= any(event.reason == "out_of_memory" for event in exits)
            else:
                yield exit_batch(process, exits[0].time or 0, exits[0].reason)
        if batch.events and run.is_local and (sift := self._sift(process)):
            batch = sift(batch)
        if batch.events:
            yield batch

    def is_end_certain(self, chain: Chain) -> bool:
        """Whether the end is known when it comes, and not guessed from silence."""
        return self._is_complete is not None or any(run.is_local for run in chain.runs.all[-1:])

    def is_over(self, chain: Chain, now_ns: int) -> bool:
        file = chain.files[-1]
        if file.content and file.content.is_packed:
            return not self.writers.is_held_open()
        is_quiet = abs(now_ns - file.written_ns) >= QUIET_NS * 4 ** min(chain.revivals, 8)
        if chain.runs.all and (run := chain.runs.all[-1]).is_local:
            local = self._shared.processes.get(run.process.id)
            if local and local.ended_ns is None and file.name is not None:
                return False
            is_quiet |= bool(local and local.ended_ns)
        if self._is_complete:
            # In this order: the last bytes may have come since the file was read.
            return self._is_complete() and not (file.content and file.content.unread_bytes(file.cursor))
        return is_quiet and not self.writers.is_held_open()

    def _sift(self, process: Process) -> Sift | None:
        """A file that was found by a pattern may be one of several in which a process tells of a pause."""
        local = self._shared.processes.get(process.id)
        if local and local.sift_for and not self._sifts.get(process.id):
            self._sifts[process.id] = local.sift_for(Path(self.location))
        if process.id not in self._sifts:
            modules = (
                module for module in runtime_modules("live") if f".{process.runtime}." in module.__name__
            )
            sift_for = next((module.sift_for for module in modules if hasattr(module, "sift_for")), None)
            pid = process.labels.get("process.pid")
            self._sifts[process.id] = sift_for(int(pid), Path(self.location)) if sift_for and pid else None
        return self._sifts[process.id]

    def _describe(self, content_id: int, runtime: str, origin: Origin) -> Process:
        labels = {"log.file.path": self.path} | self.labels | origin.labels
        # A device's logcat holds every app, and its tags keep only the end of an app's name.
        if origin.service and runtime == "art" and not labels.get(SERVICE, "").endswith(origin.service):
            labels = {name: value for name, value in labels.items() if name not in (SERVICE, VERSION)}
        # An earlier run in the log of a discovered process is a run of the same service.
        claims = self.writers.claims
        name = origin.service or (claims[0].process.service if claims else self._name)
        labeller = self._shared.labeller
        return labeller.describe(stable_id(labeller.host, content_id), runtime, name, labels)
