"""The runs in one log: which process each is, and where its clock stands against the wall's."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from heapwatch_core.clock import MILLISECOND_NS, MINUTE_NS, SECOND_NS
from heapwatch_producers.live.system.processes import LocalProcess
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import Event, GcPause

# The processes that may have written a log of the given runtime, the likeliest first.
# With no runtime, only those that are known already.
type FindWriters = Callable[[str | None], Sequence[LocalProcess]]

# A process's start is known to one clock tick, and a file's time to another.
_SLACK_NS = 20 * MILLISECOND_NS
# Uptime stands still while a machine sleeps. A fresh record that seems this old shows that it did.
_SLEPT_NS = 5 * MINUTE_NS
_MARKS_KEPT = 32
_RUNS_KEPT = 256


@dataclass(eq=False)
class Run:
    process: Process
    # Whether `process` is a running program's identity, and not one that comes from the content.
    is_local: bool = False
    # A position of this run in each recent segment, by which it is known when files are read again.
    marks: dict[str, int] = field(default_factory=dict)
    # The wall time at which each of its other clocks read zero.
    anchors: dict[str, int] = field(default_factory=dict)
    last_ns: int = 0
    # Where there is no clock at all, each pause counts as a second.
    untimed_pauses: int = 0


@dataclass
class _Sighting:
    """What a look ahead has seen of a run."""

    run: Run
    content_id: int
    is_new: bool
    untimed_pauses: int
    written_ns: int = 0
    first_wall_ns: int | None = None
    latest: dict[str, int] = field(default_factory=dict)


class Runs:
    def __init__(self, states: Sequence[dict[str, Any]], find_writers: FindWriters) -> None:
        self.all = [Run(**deepcopy(state)) for state in states]
        for run in self.all:
            run.process = Process(*run.process)
        # Rises with each change that a restart must not lose.
        self.version = 0
        self._find_writers = find_writers
        self._by_content: dict[int, Run] = {}
        self._sightings: dict[int, _Sighting] = {}

    def state(self) -> list[dict[str, Any]]:
        return [vars(run) for run in self.all]

    def forget_reader(self) -> None:
        """Content ids depend on where reading began."""
        self._by_content.clear()

    def forget_sightings(self) -> None:
        self._sightings.clear()

    def forget_old(self) -> None:
        if len(self.all) > 2 * _RUNS_KEPT:
            kept = set(sorted(self.all, key=lambda run: run.last_ns)[-_RUNS_KEPT:])
            self.all = [run for run in self.all if run in kept]
            self._by_content = {key: run for key, run in self._by_content.items() if run in kept}

    def recognise(self, batch: Batch) -> Run | None:
        if (run := self._by_content.get(batch.process.id)) is None:
            segment = str(batch.segment)
            marked = [run for run in self.all if batch.after < run.marks.get(segment, -1) <= batch.through]
            if marked:
                run = self._by_content[batch.process.id] = max(marked, key=lambda run: run.marks[segment])
        return run

    def need_the_end(self, batches: Sequence[Batch]) -> bool:
        """Whether there is a new run that cannot be placed until the log's last record is known."""
        for batch in batches:
            if self.recognise(batch) is None:
                timed = [event for event in batch.events if event.time is not None]
                if not timed or any(event.clock != "wall" for event in timed):
                    return True
                writers = self._find_writers(batch.process.runtime)
                if any((timed[0].time or 0) < writer.start_ns - _SLACK_NS for writer in writers):
                    return True
        return False

    def look_at(self, batches: Sequence[Batch], written_ns: int) -> None:
        for batch in batches:
            content_id = batch.process.id
            if (sighting := self._sightings.get(content_id)) is None:
                known = self.recognise(batch)
                run = known or Run(batch.process, marks={str(batch.segment): batch.after + 1})
                sighting = self._sightings[content_id] = _Sighting(
                    run, content_id, not known, run.untimed_pauses
                )
            sighting.written_ns = written_ns
            latest = sighting.latest
            for event in batch.events:
                if (time_ns := event.time) is not None:
                    if time_ns > latest.get(event.clock, -1):
                        latest[event.clock] = time_ns
                        if sighting.first_wall_ns is None:
                            sighting.first_wall_ns = latest.get("wall")
                elif type(event) is GcPause:
                    sighting.untimed_pauses += 1
                    latest["none"] = sighting.untimed_pauses * SECOND_NS

    def place(
        self, now_ns: int, is_current: Callable[[int], bool], *, at_end: bool, is_fresh: bool, in_turn: bool
    ) -> None:
        """Gives the runs that were looked at their identity and anchors.

        `is_fresh` says that the records were written just now, and `in_turn` that runs do not overlap.
        """
        sightings, self._sightings = list(self._sightings.values()), {}
        next_start_ns = now_ns
        for sighting in reversed(sightings):
            run = sighting.run
            if sighting.is_new or (at_end and not run.is_local):
                self._find_process(sighting, now_ns, is_last=at_end and is_current(sighting.content_id))
            end_ns = min(sighting.written_ns, next_start_ns)
            for clock, latest_ns in sighting.latest.items():
                if clock != "wall" and (
                    clock not in run.anchors
                    or (at_end and _has_drifted(run, clock, latest_ns, now_ns, is_fresh))
                ):
                    run.anchors[clock] = end_ns - latest_ns
                    self.version += clock == "uptime"
            if in_turn and sighting.is_new:
                next_start_ns = min(run.anchors.values(), default=next_start_ns)
        for sighting in sightings:
            if sighting.is_new:
                self.all.append(sighting.run)
                self._by_content[sighting.content_id] = sighting.run
                self.version += 1

    def stamp(self, batch: Batch, written_ns: int, now_ns: int) -> tuple[Run, Batch]:
        """The batch on the wall clock. Its run must have been placed."""
        run = self._by_content[batch.process.id]
        if str(batch.segment) not in run.marks:
            run.marks = dict([*run.marks.items(), (str(batch.segment), batch.after + 1)][-_MARKS_KEPT:])
            self.version += 1
        if not run.is_local:
            run.process = batch.process._replace(id=run.process.id)
        events = batch.events
        if set(map(attrgetter("clock"), events)) != {"wall"}:
            events = _on_the_wall(events, list(_wall_times(events, run, now_ns)), min(written_ns, now_ns))
        run.last_ns = max(run.last_ns, events[-1].time or 0)
        return run, Batch(run.process, batch.segment, batch.after, batch.through, events)

    def _find_process(self, sighting: _Sighting, now_ns: int, *, is_last: bool) -> None:
        run, latest = sighting.run, sighting.latest
        for writer in self._find_writers(run.process.runtime if sighting.is_new else None):
            is_spoken_for = writer.ended_ns or not sighting.is_new
            if is_spoken_for and any(other.process.id == writer.process.id for other in self.all):
                continue
            start_ns, end_ns = writer.start_ns - _SLACK_NS, (writer.ended_ns or now_ns) + SECOND_NS
            began_in_its_life = sighting.first_wall_ns and start_ns <= sighting.first_wall_ns <= end_ns
            ends_in_its_life = (
                is_last
                and start_ns <= min(sighting.written_ns, latest.get("wall", end_ns)) <= end_ns
                and latest.get("uptime", 0) <= end_ns - start_ns
            )
            if (began_in_its_life and sighting.is_new) or ends_in_its_life:
                self.version += 1
                run.process, run.is_local, run.last_ns = writer.process, True, writer.start_ns
                if writer.start_ns:
                    run.anchors["uptime"] = writer.start_ns
                return


def _has_drifted(run: Run, clock: str, latest_ns: int, now_ns: int, is_fresh: bool) -> bool:
    """Mutator time and a count of pauses do not keep pace with the wall, so they always have."""
    age_ns = now_ns - run.anchors[clock] - latest_ns
    return clock != "uptime" or age_ns < -SECOND_NS or (is_fresh and age_ns > _SLEPT_NS)


def _wall_times(events: Sequence[Event], run: Run, now_ns: int) -> Iterator[int | None]:
    for event in events:
        time_ns = event.time
        if time_ns is None and type(event) is GcPause:
            run.untimed_pauses += 1
            time_ns = run.untimed_pauses * SECOND_NS
        if time_ns is None or event.clock == "wall":
            yield time_ns
        else:
            time_ns += run.anchors.get(event.clock, now_ns)
            yield min(time_ns if event.clock == "uptime" else max(time_ns, run.last_ns), now_ns)


def _on_the_wall(events: Sequence[Any], times_ns: list[int | None], written_ns: int) -> list[Event]:
    """An event with no time takes its neighbour's, or else the file's."""
    time_ns = next(filter(None, times_ns), written_ns)
    stamped = []
    for event, own_ns in zip(events, times_ns, strict=True):
        time_ns = own_ns or time_ns
        stamped.append(tuple.__new__(type(event), (event[0], time_ns, "wall", *event[3:])))
    return stamped
