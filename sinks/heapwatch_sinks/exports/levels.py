"""Adds up the running processes' latest readings by service.

A service's own rows cannot give this: their `last` is one reading of whichever process spoke last.
"""

import threading
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from heapwatch_core.clock import HOUR_NS, MINUTE_NS
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_sinks.exports.catalog import exports_of
from heapwatch_sinks.history.store import History

# Several heartbeats, and the time that a worker's failover can hold them up.
SILENCE_NS = 3 * MINUTE_NS
# A quiet process collects rarely, and says nothing of its heap in between.
READING_LIFE_NS = 6 * HOUR_NS

_FORGOTTEN_NS = 30 * MINUTE_NS
_SPAN_NS = 10 * MINUTE_NS
_MOST_SPANS = 20

_EXIT = "ProcessExit.events"
_METRICS = sorted({_EXIT, *(export.metric for export in exports_of("level", "peak"))})
_READINGS = pa.schema(
    dict.fromkeys(["metric", "labels"], pa.string())
    | dict.fromkeys(["process_id", "last", "last_time_ns"], pa.int64())
)

# A floor replaces the one before, whatever its basis.
_STORED = f"""
    SELECT metric, if(metric LIKE 'HeapFloor.%', '{{}}', labels), process_id, last, last_time_ns FROM windows
    WHERE metric IN ({", ".join(f"'{metric}'" for metric in _METRICS)}) AND NOT future
"""
_LATEST = f"""
    SELECT metric, labels, process_id, arg_max(last, (last_time_ns, last)) AS last,
        max(last_time_ns) AS last_time_ns
    FROM (FROM readings {{stored}})
    WHERE last_time_ns >= {{now_ns}} - {READING_LIFE_NS}
        AND process_id IN (SELECT id FROM processes WHERE last_seen_ns >= {{now_ns}} - {_FORGOTTEN_NS})
    GROUP BY ALL
"""
_RUNNING = f"""
    CREATE TEMP TABLE running AS
    SELECT id AS process_id, service, runtime FROM processes
    WHERE last_seen_ns >= $heard_ns AND id != {PIPELINE.id}
        AND id NOT IN (SELECT process_id FROM readings WHERE metric = '{_EXIT}')
"""
# A runtime may report a whole beside its parts. Only one of them is kept, so that the pools add up.
_BY_SERVICE = """
    WITH pools AS (
        SELECT *, labels ->> 'generation' AS pool,
            list(labels ->> 'generation') OVER (PARTITION BY process_id, metric) AS beside
        FROM readings JOIN running USING (process_id)
    )
    SELECT service, runtime, metric, labels, sum(last) AS level, max(last) AS peak FROM pools
    WHERE CASE
        WHEN pool IS NULL OR pool = 'metaspace' THEN true
        WHEN 'heap' IN beside AND 'old' NOT IN beside THEN pool = 'heap'
        ELSE pool != 'heap' AND NOT (pool = 'young' AND 'eden' IN beside)
    END
    GROUP BY ALL
    UNION ALL
    SELECT service, runtime, '', '{}', count(*), 1 FROM running GROUP BY ALL
"""


class Levels:
    """Remembers the latest readings, so that each call reads only the windows that changed since."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._readings = _READINGS.empty_table()
        self._lock = threading.Lock()
        # The first and last window that changed in each span of time: one host may be hours behind the rest.
        self._changed: dict[int, tuple[int, int]] = {}
        self._must_read_all = True
        history.listeners.append(lambda changed: self._note_changes({start_ns for _, start_ns in changed}))

    def _note_changes(self, starts_ns: Iterable[int]) -> None:
        with self._lock:
            for start_ns in starts_ns:
                first_ns, last_ns = self._changed.get(start_ns // _SPAN_NS, (start_ns, start_ns))
                self._changed[start_ns // _SPAN_NS] = (min(first_ns, start_ns), max(last_ns, start_ns))
            if len(self._changed) > _MOST_SPANS:
                self._changed, self._must_read_all = {}, True

    def by_service(self, now_ns: int) -> list[dict[str, Any]]:
        """One call at a time. The rows with no metric count the running processes."""
        with self._lock:
            spans = (
                [(now_ns - READING_LIFE_NS, now_ns + HOUR_NS)]
                if self._must_read_all
                else self._changed.values()
            )
            self._changed, self._must_read_all = {}, False
        stored = "".join(
            f"UNION ALL {_STORED} AND start_ns + width_ns > {first_ns} AND start_ns <= {last_ns} "
            for first_ns, last_ns in spans
        )
        try:
            with self._history.cursor() as cursor:
                cursor.register("readings", self._readings)
                self._readings = cursor.sql(_LATEST.format(stored=stored, now_ns=now_ns)).to_arrow_table()
                cursor.register("readings", self._readings)
                cursor.execute(_RUNNING, {"heard_ns": now_ns - SILENCE_NS})
                rows: list[dict[str, Any]] = cursor.sql(_BY_SERVICE).to_arrow_table().to_pylist()
        except BaseException:
            self._must_read_all = True
            raise
        return rows
