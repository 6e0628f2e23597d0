"""The memory and allocator sections of `erl_crash.dump`. What follows them is the application's data."""

import re
from collections import defaultdict

from heapwatch_producers.beam.allocators import (
    DamagedTermError,
    Instance,
    Sample,
    Term,
    advice_on,
    carrier_stats,
    memory_stats,
)
from heapwatch_producers.reading.reader import Origin, Output
from heapwatch_schemas.events import Event, ProcessExit, ProcessInfo

SIGNATURE = re.compile(r"=erl_crash_dump:\d")

_LINE = re.compile(
    r"""^[ \t]*+(?:
        =(?P<section>\w++)(?::(?P<allocator>[a-z_]{1,40}_alloc)(?:\[(?P<instance>\d{1,9})\])?)?
      | (?P<kind>mbcs|mbcs_pool|sbcs)\ (?P<figure>blocks|carriers)(?:\[(?P<type>\w{1,50})\])?
        (?:\ count|\ (?P<size>size))?:\ (?P<value>\d{1,19})\b
      | (?P<memory>total|processes(?:_used)?|atom(?:_used)?|binary|code|ets):\ (?P<bytes>\d{1,19})\b
      | Slogan:\ (?P<exhausted>\w+:\ Cannot\ (?:re)?allocate\ )
      | System\ version:\ Erlang/OTP\ (?P<release>\d{1,3})(?:.{0,200}?\[smp:\d+:(?P<schedulers>\d{1,5})\])?
    ).*\n""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_APPLICATION_SECTIONS = ("proc", "end", "abort")
# Ten allocators for each of at most 1,024 schedulers.
_MAX_INSTANCES = 20_000


class _Section:
    """One allocator instance, gathered into the shape that `system_info` gives it."""

    def __init__(self, allocator: str, number: int | None) -> None:
        self._allocator, self._number = allocator, number
        self._figures: dict[str, dict[str, int]] = defaultdict(dict)
        self._blocks: dict[str, dict[str, list[Term]]] = defaultdict(lambda: defaultdict(list))

    def take(self, line: re.Match[str]) -> None:
        kind, value = line["kind"], int(line["value"])
        if line["type"]:
            self._blocks[kind][line["type"]].append((line["size"] or "count", value))
        else:
            self._figures[kind][line["figure"] + ("_size" if line["size"] else "")] = value

    def instance(self) -> Instance:
        sections: dict[str, list[Term]] = {kind: list(found.items()) for kind, found in self._figures.items()}
        for kind, by_type in self._blocks.items():
            sections.setdefault(kind, []).append(("blocks", list(by_type.items())))
        return Instance(self._allocator, self._number, sections)


class _Dump:
    def __init__(self) -> None:
        self.section_name = ""
        self.section: _Section | None = None
        self.instances: list[Instance] = []
        self.memory: dict[str, int] = {}
        self.version: str | None = None
        self.schedulers: int | None = None
        self.exit_reason = "unknown"

    def take(self, line: re.Match[str]) -> None:
        if line["section"]:
            if self.section and len(self.instances) < _MAX_INSTANCES:
                self.instances.append(self.section.instance())
            self.section_name, self.section = line["section"], None
            if self.section_name == "allocator" and line["allocator"]:
                self.section = _Section(line["allocator"], _number(line["instance"]))
        elif line["kind"] and self.section:
            self.section.take(line)
        elif line["memory"] and self.section_name == "memory":
            self.memory[line["memory"]] = int(line["bytes"])
        elif line["exhausted"]:
            self.exit_reason = "out_of_memory"
        elif line["release"]:
            self.version, self.schedulers = f"OTP {line['release']}", _number(line["schedulers"])


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


class CrashDumpReader:
    """The dump's own date names no zone, so its events have no time."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._dump: _Dump | None = _Dump()

    def feed(self, piece: str, offset: int) -> None:
        if offset == 0 and self._dump is None:
            self._dump = _Dump()
            self._output.switch(Origin())
        if self._dump is None:
            return
        for line in _LINE.finditer(piece):
            self._dump.take(line)
            if line["section"] in _APPLICATION_SECTIONS:
                self._report(self._dump, offset + line.end(), is_whole=line["section"] != "abort")
                return

    def finish(self, position: int) -> None:
        if self._dump:
            if self._dump.section_name == "memory":
                self._dump.memory.clear()
            self._report(self._dump, position, is_whole=False)

    def _report(self, dump: _Dump, position: int, *, is_whole: bool) -> None:
        self._dump = None
        sample = Sample(position, None, "none", 1)
        events: list[Event] = [ProcessInfo(*sample[:3], dump.version, processors=dump.schedulers)]
        try:
            carriers = [event for instance in dump.instances for event in carrier_stats(instance, sample)]
            events += carriers + memory_stats(dump.memory, sample)
        except DamagedTermError:
            self._output.skip(position, "damaged crash dump")
        if is_whole:
            self._output.advice = advice_on(dump.instances)
        else:
            self._output.skip(position, "crash dump cut short")
        for event in [*events, ProcessExit(*sample[:3], dump.exit_reason)]:
            self._output.emit(event)
