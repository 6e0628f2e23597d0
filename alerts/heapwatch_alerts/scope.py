"""What a rule looks at: some processes of a history, either at one moment or as finished runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from heapwatch_core.aggregates.merge import Query
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_schemas.envelope import PIPELINE

type Row = dict[str, Any]

# A process whose newest data is older than this is not judged, so that replayed data raises nothing.
FRESH_NS = 5 * MINUTE_NS
# Shorter than this, a stretch of a run says little about what is sustained.
_LEAST_STRETCH_NS = 10 * SECOND_NS


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND_NS)


def label(name: str) -> str:
    """SQL for one of a row's labels. `name` must be ours or a schema's, never a user's text."""
    return f"json_extract_string(labels, '{name}')"


def total(metric: str, condition: str = "true", column: str = "sum") -> str:
    """SQL for what a row adds to a total over several metrics' rows."""
    return f"CASE WHEN metric = '{metric}' THEN CASE WHEN {condition} THEN {column} END END"


def among(column: str, numbers: Iterable[int]) -> str:
    return f"{column} IN (SELECT unnest([{', '.join(map(str, numbers))}]::BIGINT[]))"


@dataclass(frozen=True)
class Scope:
    """With no `now_ns`, each process is a finished run, and all of it is judged."""

    query: Query
    now_ns: int | None = None
    services: Sequence[str] | None = None
    runtimes: Sequence[str] | None = None
    fresh_ns: int = FRESH_NS
    # How far the history is behind its input.
    lag_seconds: float = 0

    @property
    def is_live(self) -> bool:
        return self.now_ns is not None

    def reaching(self, seconds: float) -> Scope:
        """Also takes in the processes that fell silent up to `seconds` ago."""
        return replace(self, fresh_ns=nanoseconds(seconds))

    def select(self, sql: str, **parameters: Any) -> list[Row]:
        """Runs SQL that may use `judged`: the processes, each with the first and last time to look at.

        A process is judged as of its own newest data, so a pause in the data changes no verdict.
        """
        to_ns, conditions = "last_seen_ns", [f"id != {PIPELINE.id}"]
        if self.now_ns is not None:
            to_ns = f"least(last_seen_ns, {self.now_ns})"
            conditions += [f"first_seen_ns <= {self.now_ns}", f"last_seen_ns > {self.now_ns - self.fresh_ns}"]
        for column, chosen in {"service": self.services, "runtime": self.runtimes}.items():
            if chosen is not None:
                conditions.append(f"{column} IN (SELECT unnest($chosen_{column}::VARCHAR[]))")
                parameters[f"chosen_{column}"] = list(chosen)
        return self.query(
            f"""WITH judged AS (
                SELECT id AS process_id, service, version, runtime, first_seen_ns, {to_ns} AS to_ns,
                    labels['heapwatch.clock'] IS DISTINCT FROM 'none' AS timed
                FROM processes WHERE {" AND ".join(conditions)}
            ) FROM ({sql})""",
            **parameters,
        )

    def rows(self, metrics: Sequence[str], seconds: float, only: Iterable[int] | None = None) -> str:
        """SQL for window rows with the columns of `judged`: the last `seconds`, or all of a finished run."""
        conditions = [f"metric IN ({', '.join(map(repr, metrics))})", "NOT future"]
        if self.now_ns is not None:
            # Only the constant bound lets the database pass over old blocks unread.
            conditions += [
                f"start_ns + width_ns > {self.now_ns - self.fresh_ns - nanoseconds(seconds)}",
                f"last_time_ns > to_ns - {nanoseconds(seconds)} AND last_time_ns <= to_ns",
            ]
        if only is not None:
            conditions.append(among("process_id", only))
        return f"""(
            SELECT judged.*, metric, labels, start_ns, width_ns, count, sum, min, max, last, last_time_ns,
                last_id, max_time_ns, max_id, buckets, bucket_counts
            FROM windows JOIN judged USING (process_id) WHERE {" AND ".join(conditions)}
        )"""

    def closing_rows(self, metrics: Sequence[str], seconds: float, only: Iterable[int] | None = None) -> str:
        """As `rows`, but never more than the last `seconds` or the last half of a process's life."""
        reach = f"least({nanoseconds(seconds)}, (to_ns - first_seen_ns) // 2)"
        return f"(FROM {self.rows(metrics, seconds, only)} WHERE last_time_ns >= to_ns - {reach})"

    def stretches(
        self,
        metrics: Sequence[str],
        seconds: float,
        totals: Mapping[str, str],
        *,
        shrink: bool = False,
        only: Iterable[int] | None = None,
    ) -> str:
        """SQL for `totals` over stretches of `seconds`, with `span_ns` and `end_ns`.

        Live, a process has one stretch: the latest. A finished run has one that ends at each of its windows.
        With `shrink`, a short life gets stretches of a third of it, so that a quiet start dilutes nothing.
        """
        length = f"{nanoseconds(seconds)}"
        if shrink:
            length = f"least({length}, greatest((to_ns - first_seen_ns) // 3, {_LEAST_STRETCH_NS}))"
        sums = ", ".join(f"coalesce(sum({value}), 0)::DOUBLE AS {name}" for name, value in totals.items())
        keys, rows = "process_id, service, runtime, timed", self.rows(metrics, seconds, only)
        if self.is_live:
            # The oldest window may begin well before the stretch does.
            return f"""(
                SELECT {keys}, to_ns AS end_ns, {sums},
                    least(greatest({length}, to_ns - min(start_ns)), to_ns - first_seen_ns) AS span_ns
                FROM {rows} WHERE last_time_ns > to_ns - {length} GROUP BY {keys}, to_ns, first_seen_ns
            )"""
        running = ", ".join(f"sum({name}) OVER stretch AS {name}" for name in totals)
        return f"""(
            SELECT {keys}, least(reach_ns + 1, life_ns) AS span_ns, end_ns, {running}
            FROM (
                SELECT {keys}, to_ns - first_seen_ns AS life_ns, start_ns + width_ns AS end_ns, {sums},
                    ({length} + width_ns - 1) // width_ns * width_ns - 1 AS reach_ns
                FROM {rows} GROUP BY ALL
            )
            WINDOW stretch AS (
                PARTITION BY process_id ORDER BY end_ns RANGE BETWEEN reach_ns PRECEDING AND CURRENT ROW
            )
        )"""

    def worst(self, source: str, condition: str, badness: str) -> list[Row]:
        """Each process's worst row of those that meet the condition."""
        return self.select(
            f"""FROM {source} WHERE {condition}
            QUALIFY row_number() OVER (PARTITION BY process_id ORDER BY {badness} DESC) = 1"""
        )
