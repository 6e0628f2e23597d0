"""Runs finished files through the same fold as live data, into a history in memory."""

from collections.abc import Iterable

# Storing needs it. Loaded here, it takes its time while `analyze` is still reading.
import pyarrow.acero  # noqa: F401

from heapwatch_producers.reading.capping import capped
from heapwatch_producers.reading.timeline import Timelines
from heapwatch_schemas.envelope import Batch
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tiers import set_process_widths
from heapwatch_streams.runs import RunWindows

# Large enough to spread a fold's fixed cost, small enough to keep memory flat.
_EVENTS_PER_FOLD = 100_000


def history_of(batches: Iterable[Batch]) -> History:
    history, timelines, windows = History(), Timelines(), RunWindows()
    parts = []
    held: list[Batch] = []
    held_events = 0
    for batch in batches:
        held.append(timelines.place(capped(batch)))
        held_events += len(batch.events)
        if held_events >= _EVENTS_PER_FOLD:
            parts.append(windows.fold(held))
            held, held_events = [], 0
    if held:
        parts.append(windows.fold(held))
    if parts:
        history.store(parts)
        set_process_widths(history, windows.widths_ns())
    return history
