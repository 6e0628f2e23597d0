"""A few processes' or a service's rows, copied out once for the many queries of one answer.

The history is sorted by metric, so finding one process costs about as much as finding its whole service.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from heapwatch.figures.selection import Selection, Span, process_rows
from heapwatch.figures.totals import Row
from heapwatch_core.aggregates.merge import Query
from heapwatch_sinks.history.database import rows_of
from heapwatch_sinks.history.store import History

# What is said once in a run, and holds for all of it.
_FACTS = ("ProcessInfo.events", "ProcessInfo.max_heap_bytes", "ProcessExit.events")
# Without an order DuckDB keeps the stored one, at a cost for each row group that is more than the search.
_ANY_ORDER = "ORDER BY start_ns"


@contextmanager
def excerpt(
    history: History, span: Span, processes: Sequence[Row], metrics: Sequence[str] = ()
) -> Iterator[Query]:
    """A query function to which the history holds only these processes. No `metrics` stands for all."""
    with history.cursor() as cursor:
        query = partial(rows_of, cursor)
        in_span = process_rows(span, processes)
        rows = in_span.metrics(*metrics) if metrics else in_span
        # Temporary tables hide those of the same name, from this cursor alone.
        query(f"CREATE TEMP TABLE excerpt AS FROM {rows.sql} {_ANY_ORDER}", **rows.parameters)
        if not metrics:
            facts = process_rows(Span(), processes).metrics(*_FACTS).where(f"NOT ({span.windows_sql})")
            # Each side apart, so that DuckDB passes over the span by its zone maps.
            for side in (f"start_ns < {span.from_ns:d}", f"start_ns >= {span.to_ns:d}"):
                query(f"INSERT INTO excerpt FROM {facts.where(side).sql} {_ANY_ORDER}", **facts.parameters)
        query(f"""
            CREATE TEMP TABLE processes AS FROM {Selection("processes").among_ids("id", processes).sql};
            ALTER TABLE excerpt RENAME TO windows;
            CREATE TEMP VIEW service_windows AS
            SELECT windows.*, version, runtime FROM windows JOIN processes ON id = process_id WHERE NOT future
        """)
        yield query


@contextmanager
def service_excerpt(history: History, rows: Selection) -> Iterator[Query]:
    """A query function to which `service_windows` holds only these of its rows."""
    with history.cursor() as cursor:
        query = partial(rows_of, cursor)
        query(f"CREATE TEMP TABLE excerpt AS FROM {rows.sql} {_ANY_ORDER}", **rows.parameters)
        query("ALTER TABLE excerpt RENAME TO service_windows")
        yield query


def as_finished_run(of_process: Query, span: Span) -> None:
    """Makes the life of an excerpt's one process that of its measurements in the span."""
    of_process(f"""
        CREATE OR REPLACE TEMP TABLE processes AS
        SELECT processes.* REPLACE (greatest(first_seen_ns, from_ns) AS first_seen_ns, to_ns AS last_seen_ns)
        FROM temp.processes, (
            SELECT min(start_ns) AS from_ns, max(last_time_ns) AS to_ns FROM temp.windows
            WHERE {span.windows_sql} AND metric NOT IN ('SourceStatus.lag_bytes', 'Skipped.records')
        )
        WHERE to_ns IS NOT NULL
    """)
