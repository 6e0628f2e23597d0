"""Merges stored rows into wider windows."""

from collections.abc import Mapping

import pyarrow as pa

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_sinks.history.store import History

_KEYS = ["process_id", "metric", "labels", "start_ns", "width_ns", "future"]


def set_process_widths(history: History, widths_ns: Mapping[int, int]) -> None:
    """Merges every process's rows into windows of its own width, which the stored widths must divide."""
    widths = pa.table([list(widths_ns), list(widths_ns.values())], names=["process_id", "new_width_ns"])
    widened = """(
        SELECT windows.*
            REPLACE (start_ns // new_width_ns * new_width_ns AS start_ns, new_width_ns AS width_ns)
        FROM windows JOIN widths USING (process_id)
    )"""
    with history.transaction() as cursor:
        cursor.register("widths", widths)
        cursor.execute(f"""
            CREATE TEMP TABLE merged AS {merge_sql(widened, _KEYS)};
            DELETE FROM windows;
            INSERT INTO windows BY NAME FROM merged
        """)
