"""A floor that leaves the collector no room to work in."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.floors import FLOORS, IS_LIVE, heap_limits
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.pauses import IS_REQUESTED, PAUSES
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Scope, label, total
from heapwatch_alerts.wording import percent, size

# Serial and Parallel give the old generation two thirds of the heap, unless told otherwise.
_OLD_SHARE = 0.65
_ADVICE = {
    "jvm": "Raise -Xmx to about three times the live data, or find what holds it: jcmd PID "
    "GC.class_histogram.",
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
        if not (has_capacity or run.has("HeapFloor.max_bytes", "ProcessInfo.max_heap_bytes")):
            return "the heap's maximum was not reported"
        return None

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        # A concurrent collector's single reading can be swollen by what was allocated meanwhile, so the last
        # reading but one must agree. The very last of a run may have been fatal, and stands alone.
        readings = f"""(
            SELECT process_id, service, runtime, last_time_ns AS time_ns,
                lead(last) OVER by_time IS NULL AS is_latest,
                if(is_latest AND {not scope.is_live}, last, least(last, lag(last) OVER by_time)) AS live_bytes
            FROM {scope.rows([FLOORS], self.window_seconds)} WHERE {IS_LIVE}
            WINDOW by_time AS (PARTITION BY process_id ORDER BY last_time_ns)
        )"""
        forced = f"{label('kind')} = 'full' AND NOT {IS_REQUESTED}"
        young = f"{label('kind')} = 'young'"
        counts = {
            name: f"coalesce({total(PAUSES, kind, 'count')}, {total('GcTotals.collections', kind)})"
            for name, kind in {"fulls": forced, "youngs": young}.items()
        }
        stretches = scope.stretches([PAUSES, "GcTotals.collections"], 60, counts, shrink=True)
        shares = f"""(
            SELECT *, coalesce(max_bytes, capacity_bytes) AS limit_bytes, live_bytes / limit_bytes AS share,
                runtime = 'jvm' AND process_id IN (
                    SELECT process_id FROM {stretches} WHERE fulls >= 3 AND fulls > youngs
                ) AS only_fulls
            FROM {readings} JOIN {heap_limits(scope, self.window_seconds, None)} USING (process_id)
            WHERE is_latest OR {not scope.is_live}
        )"""
        least_share = min(self.warning_share, self.critical_share)
        condition = f"share >= {least_share} OR (only_fulls AND share >= {_OLD_SHARE})"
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
