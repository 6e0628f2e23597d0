"""Reads levels over time from the history, finely for the recent past and coarsely for the rest."""

from collections.abc import Sequence

import numpy as np

from heapwatch_alerts.scope import Row, Scope
from heapwatch_alerts.series import Series
from heapwatch_core.clock import HOUR_NS, SECOND_NS

# Steps double with age, so that a week is some 400 points and the last minutes keep every window.
_AGE = "greatest(to_ns - time_ns, 1)"
_STEP = f"least(2 ** floor(log2(greatest({_AGE}, (to_ns - first_seen_ns) / 2000) / 24)), {HOUR_NS})"


def levels(scope: Scope, source: str, combine: str = "avg") -> dict[int, dict[str, Series]]:
    """Series by process and name, in seconds before the process's `to_ns`, so at most zero.

    `source` has the columns of `judged`, and `name`, `time_ns` and `value`.
    """
    time = "max" if combine == "sum" else "avg"
    rows = scope.select(
        f"""SELECT process_id, name, list(seconds ORDER BY seconds) AS seconds,
            list(value ORDER BY seconds) AS values
        FROM (
            SELECT process_id, name, {time}(time_ns - to_ns) / {SECOND_NS} AS seconds,
                {combine}(value)::DOUBLE AS value
            FROM {source} GROUP BY process_id, name, {_STEP}, floor({_AGE} / {_STEP})
        ) GROUP BY ALL"""
    )
    found: dict[int, dict[str, Series]] = {}
    for row in rows:
        series = Series(np.array(row["seconds"], float), np.array(row["values"], float))
        found.setdefault(row["process_id"], {})[row["name"]] = series
    return found


def means(rows: str, name: str) -> str:
    """A source for `levels`: each row's mean, at about the middle of its values' times."""
    return f"""(SELECT *, {name} AS name, sum / count AS value,
        last_time_ns - (last_time_ns - greatest(start_ns, first_seen_ns)) // count * (count - 1) // 2
            AS time_ns
        FROM {rows})"""


def running_totals(scope: Scope, rows: str) -> dict[int, dict[str, Series]]:
    """By process and metric."""
    source = f"(SELECT *, metric AS name, sum AS value, last_time_ns AS time_ns FROM {rows})"
    return {
        process_id: {name: Series(each.seconds, np.cumsum(each.values)) for name, each in named.items()}
        for process_id, named in levels(scope, source, "sum").items()
    }


def ids(rows: Sequence[Row]) -> list[int]:
    return [row["process_id"] for row in rows]
