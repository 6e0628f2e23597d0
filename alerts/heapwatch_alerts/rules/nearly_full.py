"""A floor that leaves the collector no room to work in."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.conditions import IS_LIVE, IS_REQUESTED
from heapwatch_alerts.floor_history import heap_limits
from heapwatch_alerts.floors import OLD_SHARE
from heapwatch_alerts.levels import ids
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Scope, label, total
from heapwatch_alerts.wording import percent, size
from heapwatch_core.aggregates.metric_names import FLOORS, MAX_HEAP, PAUSES, TOTAL_COLLECTIONS
from heapwatch_core.clock import SECOND_NS

# A collector that goes through the old generation this often has run out of room a little below the share.
_RESTLESS_NS = SECOND_NS
_RESTLESS_ALLOWANCE = 0.05
_ADVICE = {
    "jvm": "Raise -Xmx to about three times the live data, or find what holds it: jcmd PID "
    "GC.class_histogram. If that is a cache of soft references, bound it or lower "
    "-XX:SoftRefLRUPolicyMSPerMB.",
    "ghc": "Raise +RTS -M, or find what holds the memory with +RTS -hT.",
    "art": "Hold less: capture a heap dump, and look for bitmaps and caches.",
}


@dataclass(frozen=True, kw_only=True)
class HeapNearlyFull(Rule):
    runtimes = ("jvm", "ghc", "art")

    warning_share: float = 0.85
    critical_share: float = 0.95
    window_seconds: float = 600
    hold_seconds: float = 30

    def lacks(self, run: Run) -> str | None:
        if not run.has(FLOORS):
            return "the heap in use after collections was not reported"
        has_capacity = run.runtime == "jvm" and run.has("GenerationStat.capacity_bytes")
        if not (has_capacity or run.has(MAX_HEAP, "ProcessInfo.max_heap_bytes")):
            return "the heap's maximum was not reported"
        return None

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        least_share = min(self.warning_share, self.critical_share)
        if not (suspects := self._suspects(scope, min(least_share, OLD_SHARE))):
            return
        forced = f"{label('kind')} = 'full' AND NOT {IS_REQUESTED}"
        young = f"{label('kind')} = 'young'"
        counts = {
            name: f"coalesce({total(PAUSES, kind, 'count')}, {total(TOTAL_COLLECTIONS, kind)})"
            for name, kind in {"fulls": forced, "youngs": young}.items()
        } | {"sweeps": total(FLOORS, IS_LIVE, "count")}
        metrics = [PAUSES, TOTAL_COLLECTIONS, FLOORS]
        efforts = f"""(
            SELECT process_id, bool_or(fulls > 0) AS has_fulls,
                bool_or(runtime = 'jvm' AND fulls >= 3 AND fulls > youngs) AS only_fulls,
                bool_or(runtime = 'jvm' AND sweeps >= 10 AND sweeps >= span_ns / {_RESTLESS_NS})
                    AS is_restless
            FROM {scope.stretches(metrics, 60, counts, shrink=True, only=suspects)} GROUP BY process_id
        )"""
        # A concurrent collector's reading is swollen by what was allocated meanwhile, so the two before must
        # agree. The last full collection of a run may have been fatal, and stands alone.
        readings = f"""(
            SELECT process_id, service, runtime, last_time_ns AS time_ns, only_fulls, is_restless,
                lead(last) OVER by_time IS NULL AS is_latest,
                CASE WHEN runtime = 'jvm' AND has_fulls IS NOT true
                    THEN least(last, lag(last) OVER by_time, lag(last, 2) OVER by_time)
                    WHEN is_latest AND {not scope.is_live} THEN last
                    ELSE least(last, lag(last) OVER by_time) END AS live_bytes
            FROM {scope.rows([FLOORS], self.window_seconds, suspects)} LEFT JOIN {efforts} USING (process_id)
            WHERE {IS_LIVE} WINDOW by_time AS (PARTITION BY process_id ORDER BY last_time_ns)
        )"""
        shares = f"""(
            SELECT *, coalesce(max_bytes, capacity_bytes) AS limit_bytes, live_bytes / limit_bytes AS share
            FROM {readings} JOIN {heap_limits(scope, self.window_seconds, suspects)} USING (process_id)
            WHERE is_latest OR {not scope.is_live}
        )"""
        condition = f"""share >= {least_share} OR (only_fulls AND share >= {OLD_SHARE})
            OR (is_restless AND share >= {least_share - _RESTLESS_ALLOWANCE})"""
        for row in scope.worst(shares, condition, "share"):
            summary = (
                f"{size(row['live_bytes'])} stays live after collections, which is {percent(row['share'])} "
                f"of the {size(row['limit_bytes'])} heap."
            )
            if row["only_fulls"]:
                summary += " The old generation is full, so most collections are full ones."
            yield self.finding(
                row,
                "critical" if row["share"] >= self.critical_share else "warning",
                summary,
                {"live_share": row["share"]}
                | {key: row[key] for key in ("live_bytes", "limit_bytes", "time_ns")},
                _ADVICE[row["runtime"]],
                row["share"],
            )

    def _suspects(self, scope: Scope, least_share: float) -> list[int]:
        """A cheap first look, which passes over a process whose floors stay well below its stated maximum."""
        rows = scope.select(
            f"""SELECT process_id FROM {scope.rows([FLOORS, MAX_HEAP], self.window_seconds)}
            GROUP BY process_id HAVING max({total(FLOORS, column="max")})
                >= {least_share - _RESTLESS_ALLOWANCE} * coalesce(max({total(MAX_HEAP, column="max")}), 0)"""
        )
        return ids(rows)
