"""What `analyze` and the API say of each process."""

from collections import defaultdict
from typing import Any

from heapwatch.ids import format_process_id
from heapwatch_core.aggregates.histogram import quantile
from heapwatch_core.aggregates.merge import Query, merge_sql

ALL_TIME_NS = (-(2**62), 2**62)


def pause_summary(row: dict[str, Any] | None) -> dict[str, int | None]:
    """With no pause seen, the durations are unknown, which is not zero."""
    if row is None:
        return {"count": 0} | dict.fromkeys(["total_ns", "max_ns", "p50_ns", "p99_ns"])
    percentiles = {
        f"p{percent}_ns": quantile(
            row["buckets"], row["bucket_counts"], percent / 100, row["min"], row["max"]
        )
        for percent in (50, 99)
    }
    return {"count": row["count"], "total_ns": row["sum"], "max_ns": row["max"]} | percentiles


def process_summaries(query: Query, from_ns: int, to_ns: int) -> list[dict[str, Any]]:
    span = {"from_ns": from_ns, "to_ns": to_ns}
    in_span = "start_ns + width_ns > $from_ns AND start_ns < $to_ns"
    pause_rows = f"(FROM windows WHERE metric = 'GcPause.duration_ns' AND {in_span})"
    pauses = {row["process_id"]: row for row in query(merge_sql(pause_rows, ["process_id"]), **span)}
    counters: dict[int, dict[str, int]] = defaultdict(dict)
    for row in query(
        f"""SELECT process_id, metric, sum(sum) AS total FROM windows
        WHERE (metric LIKE 'AllocStat.%' OR metric LIKE 'SparkStat.%') AND metric != 'SparkStat.remaining'
        AND {in_span} GROUP BY ALL ORDER BY ALL""",
        **span,
    ):
        counters[row["process_id"]][row["metric"]] = row["total"]
    return [
        process
        | {
            "id": format_process_id(process["id"]),
            "pauses": pause_summary(pauses.get(process["id"])),
            "counters": counters[process["id"]],
        }
        for process in query(
            """FROM processes WHERE last_seen_ns >= $from_ns AND first_seen_ns < $to_ns
            ORDER BY service, first_seen_ns, id""",
            **span,
        )
    ]
