"""Files of allocator snapshots, printed or in the external term format."""

import re
from collections.abc import Iterator

from heapwatch_producers.beam import external_terms, printed_terms
from heapwatch_producers.beam.allocators import (
    DISABLED_ADVICE,
    DamagedTermError,
    Sample,
    Term,
    carrier_stats,
    instances,
    memory_stats,
    properties,
)
from heapwatch_producers.beam.printed_terms import Fault
from heapwatch_producers.reading.reader import Output, UnreadableError
from heapwatch_schemas.events import Event

_ALLOCATOR = r"(?:temp|sl|std|ll|eheap|ets|fix|literal|exec|binary|driver|test|sys|mseg)_alloc"
# Each match begins at a bracket or a keyword, and lies within one line.
SIGNATURE = re.compile(
    r"[\[{][\[{ ]{0,4}(?:"
    rf":?'?{_ALLOCATOR}'?(?:,|: )[ \d}},]{{0,12}}(?:\[[{{\n]|\n|false)"
    r"|:?instance, ?\d+, ?(?:\[|\n)"
    r"|time_ns(?:,|:) ?\d{19}"
    r"|(?<=\{\[\{)total, ?\d+\},"
    rf")|^ +(?:{_ALLOCATOR}: (?:\[|false)|time_ns: \d{{19}})",
    re.MULTILINE,
)
# A list, a tuple or a map that is not empty, or a compressed term.
MAGIC = re.compile(rb"\x83(?:[lt]\0\0|h[\x01-\x10]|P....\x78)", re.DOTALL)

_CUT_SHORT = "allocator snapshot cut short"
_ELIDED_ADVICE = 'The shell shortened the term. Print it whole: io:format("~p.~n", [T]), or limit: :infinity.'


class _Snapshots:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._sample_id = 1
        self._in_sample: set[tuple[str, int | None]] = set()

    def take(self, term: Term, position: int) -> bool:
        """Says whether the term was about allocators."""
        try:
            events = self._events(term, position)
        except DamagedTermError:
            self._output.skip(position, Fault.DAMAGED.value)
            return True
        for event in events:
            self._output.emit(event)
        lists = _property_lists([term])
        if any(found.get("binary_alloc") == "false" for found in lists):
            self._output.advice = DISABLED_ADVICE
            return True
        return bool(events)

    def _events(self, term: Term, position: int) -> list[Event]:
        found = list(instances(term))
        # A file may give each allocator a term of its own, so a sample lasts until one comes again.
        names = {(instance.allocator, instance.number) for instance in found}
        if names & self._in_sample:
            self._sample_id += 1
            self._in_sample = set()
        self._in_sample |= names
        lists = list(_property_lists(term))
        time_ns = next((listed["time_ns"] for listed in lists if "time_ns" in listed), None)
        if time_ns is not None and not (type(time_ns) is int and 0 <= time_ns < 2**62):
            raise DamagedTermError
        sample = Sample(position, time_ns, "none" if time_ns is None else "wall", self._sample_id)
        memory = next((listed for listed in lists if "processes_used" in listed), {})
        carriers = [event for instance in found for event in carrier_stats(instance, sample)]
        return carriers + memory_stats(memory, sample)


def _property_lists(term: Term, depth: int = 4) -> Iterator[dict[str, Term]]:
    """The lists near the top of a term, where a time and `erlang:memory()` may stand too."""
    if depth and isinstance(term, list | tuple):
        yield properties(term)
        for item in term:
            yield from _property_lists(item, depth - 1)


class PrintedReader:
    def __init__(self, output: Output) -> None:
        self._output, self._snapshots = output, _Snapshots(output)
        self._parser = printed_terms.Parser(SIGNATURE)

    def feed(self, piece: str, offset: int) -> None:
        for term, end in self._parser.feed(piece):
            if not isinstance(term, Fault):
                self._snapshots.take(term, offset + end)
                continue
            self._output.skip(offset + end, term.value)
            if term is Fault.ELIDED:
                self._output.advice = _ELIDED_ADVICE

    def finish(self, position: int) -> None:
        if self._parser.is_within_term:
            self._output.skip(position, _CUT_SHORT)


class ExternalReader:
    def __init__(self, output: Output) -> None:
        self._output, self._snapshots = output, _Snapshots(output)
        self._decoder: external_terms.Decoder | None = None
        self._has_snapshot = False

    def feed(self, piece: bytes, offset: int) -> None:
        if offset == 0:
            self._decoder = external_terms.Decoder()
        if not (decoder := self._decoder):
            return
        try:
            for term in decoder.feed(piece):
                self._has_snapshot |= self._snapshots.take(term, decoder.offset)
                if not self._has_snapshot:
                    raise UnreadableError("an Erlang term, but not from erlang:system_info({allocator, _})")
        except DamagedTermError:
            # Nothing marks where the next term begins.
            self._decoder = None
            self._output.skip(decoder.offset, Fault.DAMAGED.value)

    def finish(self, position: int) -> None:
        if self._decoder and self._decoder.is_within_term:
            self._output.skip(position, _CUT_SHORT)
