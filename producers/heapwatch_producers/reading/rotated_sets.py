"""Puts the finished files of a rotation in time order. Their names and file times do not give it."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.reading.inputs import Input
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.rotated_names import base_name, is_current
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_schemas.events import GcPause

# Far more than lies between two pauses, even at trace level.
_EDGE_BYTES = 256 << 10
# Readers compute a pause's end from rounded figures, so neighbours can seem to overlap a little.
_OVERLAP_NS = SECOND_NS // 100


class _Span(NamedTuple):
    """When a file's first and last pauses were: by their clock, or else by their GC ids."""

    clock: str
    first: int
    last: int


def rotated_sets(inputs: Sequence[Input]) -> list[list[Input]]:
    """Each list is read as one source, in which the reader tells a restart from a continuation."""
    families: dict[str, list[Input]] = defaultdict(list)
    for source in inputs:
        folder, name = posixpath.split(source.name)
        families[posixpath.join(folder, base_name(name or "."))].append(source)
    return [chain for family in families.values() for chain in _chains(family)]


def _chains(family: list[Input]) -> list[list[Input]]:
    if len(family) == 1:
        return [family]
    spans = [(_span(source), source) for source in family]
    chains: list[list[Input]] = []
    ends: list[_Span] = []
    for span, source in sorted(((span, source) for span, source in spans if span), key=lambda pair: pair[0]):
        slack = 0 if span.clock == "none" else _OVERLAP_NS
        before = [
            (end.last, index)
            for index, end in enumerate(ends)
            if end.clock == span.clock and end.first < span.first and end.last - slack <= span.first
        ]
        if before:
            _, index = max(before)
            chains[index].append(source)
            ends[index] = span
        else:
            chains.append([source])
            ends.append(span)
    without_pauses = [source for span, source in spans if not span]
    # The file that is being written can hold just the end of a collection, or nothing yet.
    if len(chains) == 1:
        current = [source for source in without_pauses if is_current(posixpath.basename(source.name))]
        return [chains[0] + current, *([source] for source in without_pauses if source not in current)]
    return chains + [[source] for source in without_pauses]


def _span(source: Input) -> _Span | None:
    if not source.is_repeatable:
        return None
    head, tail = b"", deque[bytes](maxlen=2)
    try:
        for piece in source.pieces():
            head = head or piece
            tail.append(piece)
    except OSError, UnreadableError:
        pass  # It is reported when the file is read.
    first = _pauses(head[:_EDGE_BYTES], source) or _pauses(head, source)
    if not first:
        return None
    last = _pauses(b"".join(tail)[-_EDGE_BYTES:], source) or first
    return _Span(first[0].clock, _moment(first[0]), _moment(last[-1]))


def _moment(pause: GcPause) -> int:
    return (pause.gc_id or 0) if pause.time is None else pause.time


def _pauses(data: bytes, source: Input) -> list[GcPause]:
    stream = Stream(lambda *_: PIPELINE)
    try:
        batches = stream.feed(data, source.written_ns) + stream.finish()
    except UnreadableError:
        return []
    events = (event for batch in batches for event in batch.events)
    return [event for event in events if isinstance(event, GcPause)] if stream.can_rotate else []
