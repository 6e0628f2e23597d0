"""Joins the dumps of one device's log, so that their reader can count the lines that they share once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from heapwatch_producers.reading.inputs import Input
from heapwatch_producers.reading.reader import TextFormat, UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_schemas.events import GcPause

# Any line of such a log shows its format.
_HEAD_BYTES = 16 << 10


def joined_dumps(chains: Sequence[list[Input]]) -> list[list[Input]]:
    """Dumps are of one device if they share a pause: the same in its time, its length and its cause."""
    is_dump = [len(chains) > 1 and _is_dump(chain[0]) for chain in chains]
    if sum(is_dump) < 2:
        return list(chains)
    others = [chain for chain, dump in zip(chains, is_dump, strict=True) if not dump]
    dumps = [(set(_pauses(chain)), chain) for chain, dump in zip(chains, is_dump, strict=True) if dump]
    joined: list[tuple[set[GcPause], list[Input]]] = []
    for pauses, chain in sorted(
        dumps, key=lambda dump: min((pause.time or 0 for pause in dump[0]), default=0)
    ):
        for earlier_pauses, earlier in joined:
            if not pauses.isdisjoint(earlier_pauses):
                earlier_pauses |= pauses
                earlier += chain
                break
        else:
            joined.append((pauses, chain.copy()))
    return others + [chain for _, chain in joined]


def _is_dump(source: Input) -> bool:
    stream = Stream(lambda *_: PIPELINE)
    if source.is_repeatable:
        with suppress(OSError, UnreadableError):
            stream.feed(next(source.pieces(), b"")[:_HEAD_BYTES])
    return isinstance(stream.format, TextFormat) and stream.format.is_ring_buffer


def _pauses(chain: list[Input]) -> Iterator[GcPause]:
    for source in chain:
        stream = Stream(lambda *_: PIPELINE)
        # Any fault is reported when the file is read.
        with suppress(OSError, UnreadableError):
            for piece in source.pieces():
                for batch in stream.feed(piece, source.written_ns):
                    timed = (event for event in batch.events if event.time is not None)
                    yield from (event._replace(position=0) for event in timed if isinstance(event, GcPause))
