"""Bounds the open-ended labels of a snapshot, such as band and method names, before it is windowed."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from heapwatch_schemas.catalog import event_schemas
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Event

OTHER = "other"


class _Cap(NamedTuple):
    label: str
    most: int
    measures: list[str]


@cache
def _caps() -> dict[str, _Cap]:
    return {
        name: _Cap(field["name"], field["cap"], [f["name"] for f in fields if f.get("fold") == "summary"])
        for name, schema in event_schemas().items()
        for fields in [schema["fields"]]
        for field in fields
        if "cap" in field
    }


def capped(batch: Batch) -> Batch:
    """Keeps each sample's largest labels by its first measure, and the remainder as one event, "other"."""
    capped_types = {kind for kind in set(map(type, batch.events)) if kind.__name__ in _caps()}
    if not capped_types:
        return batch
    events: list[Event] = []
    samples: dict[tuple[type, int, int], list[Any]] = defaultdict(list)
    for event in batch.events:
        if type(event) in capped_types:
            samples[type(event), event.position, getattr(event, "sample_id", 0)].append(event)
        else:
            events.append(event)
    for (kind, _, _), sample in samples.items():
        events += _capped_sample(sample, _caps()[kind.__name__])
    return batch._replace(events=sorted(events, key=lambda event: event.position))


def _capped_sample(sample: list[Any], cap: _Cap) -> list[Event]:
    by_label: dict[str, list[Any]] = defaultdict(list)
    for event in sample:
        by_label[getattr(event, cap.label)].append(event)
    totals = [_total(events, label, cap) for label, events in by_label.items()]
    totals.sort(key=lambda event: (-getattr(event, cap.measures[0]), getattr(event, cap.label)))
    kept, rest = totals[: cap.most], totals[cap.most :]
    return [*kept, _total(rest, OTHER, cap)] if rest else kept


def _total(events: list[Any], label: str, cap: _Cap) -> Any:
    sums = {measure: sum(getattr(event, measure) for event in events) for measure in cap.measures}
    return events[0]._replace(**sums, **{cap.label: label})
