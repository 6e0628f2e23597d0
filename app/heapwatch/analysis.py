"""Runs finished files through the same fold as live data, into a history in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

# Storing needs it. Loaded here, it takes its time while `analyze` is still reading.
import pyarrow.acero  # noqa: F401

from heapwatch_producers.reading.capping import capped
from heapwatch_producers.reading.timeline import Timelines
from heapwatch_schemas.envelope import Batch
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tiers import set_process_widths
from heapwatch_streams.runs import RunWindows

# Large enough to spread a fold's fixed cost, small enough to keep memory flat.
_EVENTS_PER_FOLD = 50_000
# Storing or merging a row takes over a kilobyte while it lasts, and a run has some 20,000.
_ROWS_AT_ONCE = 50_000


def history_of(batches: Iterable[Batch]) -> History:
    history, timelines, windows = History(), Timelines(), RunWindows()
    placed = (timelines.place(capped(batch)) for batch in batches)
    parts = map(windows.fold, _gathered(placed, lambda batch: len(batch.events), _EVENTS_PER_FOLD))
    rows: Counter[int] = Counter()
    for gathered in _gathered(parts, lambda part: part.rows.num_rows, _ROWS_AT_ONCE):
        history.store(gathered)
        for part in gathered:
            rows.update(part.rows["process_id"].to_pylist())
    widths_ns = windows.widths_ns()
    for process_ids in _gathered(widths_ns, rows.__getitem__, _ROWS_AT_ONCE):
        set_process_widths(history, {process_id: widths_ns[process_id] for process_id in process_ids})
    return history


def _gathered[Item](
    items: Iterable[Item], size_of: Callable[[Item], int], enough: int
) -> Iterator[list[Item]]:
    held: list[Item] = []
    held_size = 0
    for item in items:
        held.append(item)
        held_size += size_of(item)
        if held_size >= enough:
            yield held
            held, held_size = [], 0
    if held:
        yield held
