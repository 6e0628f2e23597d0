"""Keeps batches within the envelope's limits, so that one odd value never costs its neighbours."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from heapwatch_schemas.catalog import event_schemas
from heapwatch_schemas.envelope import (
    MAX_LABEL_BYTES,
    MAX_PROCESS_LABELS,
    MAX_VALUE,
    PIPELINE,
    Batch,
    Process,
)
from heapwatch_schemas.events import Event, Skipped

OUT_OF_RANGE = "record with a value out of range"
_BOUNDS = {"int": (-(2**31), 2**31 - 1), "long": (-(2**63), 2**63 - 1)}
# Leaves room to round a time up to the end of its window.
_LATEST_NS = 2**63 - 2**56


class _Limits(NamedTuple):
    numbers: list[tuple[int, int, int]]
    texts: list[int]


@cache
def _limits(event_type: str) -> _Limits:
    limits = _Limits([], [])
    for index, field in enumerate(event_schemas()[event_type]["fields"]):
        kind = field["type"][-1] if isinstance(field["type"], list) else field["type"]
        if kind == "string":
            limits.texts.append(index)
        elif field["name"] == "time":
            limits.numbers.append((index, 0, _LATEST_NS))
        elif kind in ("int", "long") and field["name"] != "position":
            least, most = _BOUNDS[kind]
            is_measure = field.get("fold") in ("summary", "histogram")
            limits.numbers.append((index, 0, min(most, MAX_VALUE)) if is_measure else (index, least, most))
    return limits


def clipped(text: str) -> str:
    """Valid text of at most MAX_LABEL_BYTES."""
    if len(text) <= MAX_LABEL_BYTES and text.isascii():
        return text
    return text.encode(errors="replace")[:MAX_LABEL_BYTES].decode(errors="ignore")


def all_within_limits(batches: Sequence[Batch]) -> list[Batch]:
    """Long labels are cut. An event with an impossible number is damage, and becomes a counted skip."""
    if not _all_fit(batches):
        batches = [batch._replace(events=[_limited(event) for event in batch.events]) for batch in batches]
    return [Batch(_limited_process(batch.process), *batch[1:]) for batch in batches]


def _all_fit(batches: Sequence[Batch]) -> bool:
    """Column by column, which keeps the loops out of Python."""
    everything = Batch(PIPELINE, 0, 0, 0, list(chain.from_iterable(batch.events for batch in batches)))
    for name, alike in everything.events_by_type().items():
        columns: list[Any] = list(zip(*alike, strict=True))
        numbers, texts = _limits(name)
        for index, least, most in numbers:
            if (values := list(filter(None, columns[index]))) and not least <= min(values) <= max(
                values
            ) <= most:
                return False
        for index in texts:
            if any(text and clipped(text) != text for text in set(columns[index])):
                return False
    return True


def _limited(event: Any) -> Event:
    numbers, texts = _limits(type(event).__name__)
    if any(event[index] and not least <= event[index] <= most for index, least, most in numbers):
        if 0 <= (event.time or 0) <= _LATEST_NS:
            return Skipped(event.position, event.time, event.clock, OUT_OF_RANGE, 1)
        return Skipped(event.position, None, "none", OUT_OF_RANGE, 1)
    fitted: Event = event._replace(**{event._fields[i]: clipped(event[i]) for i in texts if event[i]})
    return fitted


def _limited_process(process: Process) -> Process:
    labels = process.labels
    everything = "".join([*process[1:5], *labels, *labels.values()])
    # One label is left for the clock of a finished run.
    if len(labels) < MAX_PROCESS_LABELS and clipped(everything) is everything:
        return process
    kept = {clipped(name): clipped(value) for name, value in islice(labels.items(), MAX_PROCESS_LABELS - 1)}
    runtime, service, version, host = map(clipped, process[1:5])
    return Process(process.id, runtime, service, version, host, kept)
