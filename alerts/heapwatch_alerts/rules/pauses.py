"""Time in which the whole program stood still. Concurrent work never counts."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.conditions import IS_REQUESTED, STOPS_WORLD
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import NO_CLOCK, Rule, Run
from heapwatch_alerts.scope import Row, Scope, label, nanoseconds, total
from heapwatch_alerts.wording import duration, percent
from heapwatch_core.aggregates.metric_names import PAUSES, STALLS, TOTAL_COLLECTIONS, TOTAL_TIME
from heapwatch_core.clock import SECOND_NS

_NO_PAUSES = "no stop-the-world pauses were reported"
_PAUSING_RUNTIMES = ("jvm", "ghc", "art")

_PAUSE_WORDS = {kind: f"A {kind} collection" for kind in ("young", "mixed", "full")} | {
    "phase": "A pause of a concurrent collection",
    "safepoint": "A safepoint",
    "synchronise": "Waiting for all threads to stop",
}
_STARVED = (
    "The collector had little processor time during the pause, so the host held it up: look for swapping, "
    "a container CPU limit that throttles, or a GC log on a slow disk (-Xlog:async)."
)
_PAUSE_ADVICE = {
    "requested": "Somebody asked for this collection. Remove the call, or run the tool off-peak; "
    "-XX:+ExplicitGCInvokesConcurrent makes System.gc() concurrent under G1.",
    "full": "A full collection takes as long as the live data is large. Under G1, give the heap more room so "
    "that none is needed; under Serial or Parallel, move to G1 or ZGC.",
    "stall": "This was a safepoint, not a collection. Run with -Xlog:safepoint to see whether the operation "
    "was slow or a thread was slow to stop.",
    "jvm": "A young pause takes as long as its survivors are many. Lower -XX:MaxGCPauseMillis or the young "
    "generation's size, give the collector more processors, or move to ZGC.",
    "ghc": "A major collection copies all live data. Hold less, move long-lived data to a compact region, or "
    "run with +RTS --nonmoving-gc.",
    "art": "Allocate less on the main thread, and look for large bitmaps and arrays that force a blocking "
    "GC.",
}
_OVERHEAD_ADVICE = {
    "full": "Most of it is in full collections, so the heap is too small for the live data: raise -Xmx, or "
    "find what holds the memory in a heap dump.",
    "jvm": "Most of it is in young collections: enlarge the young generation or the heap, or cut allocation "
    "(JFR's allocation profile shows where).",
    "ghc": "Enlarge the allocation area (+RTS -A64m), and look for retained data with +RTS -hT: copying "
    "cost follows what is live.",
    "art": "Cut allocation in hot paths; Android Studio's allocation recorder shows where.",
}


@dataclass(frozen=True, kw_only=True)
class GcPauseLong(Rule):
    runtimes = _PAUSING_RUNTIMES
    every_seconds = 0.5

    warning_seconds: float = 0.5
    critical_seconds: float = 5
    # One pause keeps the alert firing for this long, so no further time is needed against flapping.
    window_seconds: float = 180
    keep_seconds: float = 0

    def lacks(self, run: Run) -> str | None:
        return None if run.has(PAUSES, STALLS, TOTAL_TIME) else _NO_PAUSES

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        least_ns = nanoseconds(min(self.warning_seconds, self.critical_seconds))
        singles = scope.rows([PAUSES, STALLS, "GcTotals.longest_ns"], self.window_seconds)
        totals = scope.rows([TOTAL_TIME, TOTAL_COLLECTIONS], self.window_seconds)
        # Where only totals are known, a report's mean is the least that its longest pause can have been.
        pauses = f"""(
            SELECT process_id, service, runtime, metric, labels, start_ns, max AS duration_ns, true AS exact,
                coalesce(max_time_ns, last_time_ns) AS time_ns, nullif(max_id, -1) AS gc_id
            FROM {singles} WHERE max >= {least_ns} AND {label("kind")} IS DISTINCT FROM 'allocation'
                AND (metric != 'GcTotals.longest_ns' OR {STOPS_WORLD})
            UNION ALL
            SELECT process_id, service, runtime, 'GcTotals', labels, start_ns,
                max({total(TOTAL_TIME, column="max")})
                    // nullif(max({total(TOTAL_COLLECTIONS, column="max")}), 0),
                false, max(last_time_ns), NULL
            FROM {totals} WHERE {STOPS_WORLD} GROUP BY ALL
        )"""
        described = f"""(SELECT *, {label("kind")} AS kind, {label("cause")} AS cause,
            {IS_REQUESTED} AS requested FROM {pauses})"""
        # A collection's safepoint is a little longer than the collection, which says more.
        badness = f"duration_ns * if(metric = '{PAUSES}', 1.25, 1)"
        longest = scope.worst(described, f"duration_ns >= {least_ns}", badness)
        starved = self._starved(scope, longest) if longest else set()
        for row in longest:
            yield self._finding(row, (row["process_id"], row["start_ns"]) in starved)

    def _starved(self, scope: Scope, longest: list[Row]) -> set[tuple[int, int]]:
        metrics = ["GcCpu.user_ns", "GcCpu.system_ns", "GcCpu.real_ns"]
        rows = scope.rows(metrics, self.window_seconds, (row["process_id"] for row in longest))
        found = scope.select(
            f"""SELECT process_id, start_ns FROM {rows} GROUP BY ALL
            HAVING sum({total("GcCpu.real_ns")}) > 2 * sum(sum) FILTER (metric != 'GcCpu.real_ns')"""
        )
        return {(row["process_id"], row["start_ns"]) for row in found}

    def _finding(self, row: Row, starved: bool) -> Finding:
        is_stall = row["metric"] == STALLS
        what = _PAUSE_WORDS.get(row["kind"], "A GC pause") + (f" ({row['cause']})" if row["cause"] else "")
        topic = row["runtime"]
        if topic == "jvm":
            reasons = {"stall": is_stall, "requested": row["requested"], "full": row["kind"] == "full"}
            topic = next((reason for reason, applies in reasons.items() if applies), topic)
        return self.finding(
            row,
            "critical" if row["duration_ns"] >= nanoseconds(self.critical_seconds) else "warning",
            f"{what} stopped the program for {'' if row['exact'] else 'at least '}"
            f"{duration(row['duration_ns'])}.",
            {key: row[key] for key in ("duration_ns", "time_ns", "kind", "cause", "gc_id")},
            _PAUSE_ADVICE[topic] + (f" {_STARVED}" if starved else ""),
            row["duration_ns"],
        )


@dataclass(frozen=True, kw_only=True)
class GcOverheadHigh(Rule):
    runtimes = _PAUSING_RUNTIMES

    warning_share: float = 0.2
    critical_share: float = 0.5
    window_seconds: float = 60
    # Fewer pauses than this are single long ones, and less time than this is a start-up burst.
    least_pauses: int = 5
    least_stopped_seconds: float = 1
    hold_seconds: float = 30

    def lacks(self, run: Run) -> str | None:
        if not run.has(PAUSES, TOTAL_TIME):
            return _NO_PAUSES
        return None if run.has("ProcessInfo.uptime_ns") or (run.timed and run.span_ns) else NO_CLOCK

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        is_full = f"{label('kind')} = 'full'"
        totals = {
            "single_ns": total(PAUSES),
            "singles": total(PAUSES, column="count"),
            "single_full_ns": total(PAUSES, is_full),
            "summed_ns": total(TOTAL_TIME, STOPS_WORLD),
            "summed": total(TOTAL_COLLECTIONS, STOPS_WORLD),
            "summed_full_ns": total(TOTAL_TIME, f"{STOPS_WORLD} AND {is_full}"),
        }
        metrics = [PAUSES, TOTAL_TIME, TOTAL_COLLECTIONS]
        stretches = scope.stretches(metrics, self.window_seconds, totals, shrink=True)
        # A summary or a snapshot reports its totals once, and they cover the process's whole life.
        once = scope.rows([TOTAL_TIME, "ProcessInfo.uptime_ns"], self.window_seconds)
        shares = f"""(
            SELECT process_id, service, runtime, end_ns,
                singles > 0 AND (life_ns IS NULL OR summed = 0) AS by_pause,
                if(by_pause, single_ns, summed_ns) AS stopped_ns, if(by_pause, singles, summed) AS pauses,
                if(by_pause, single_full_ns, summed_full_ns) AS full_ns,
                CASE WHEN is_once AND NOT by_pause THEN life_ns WHEN timed THEN span_ns END AS over_ns,
                least(stopped_ns / nullif(over_ns, 0), 1) AS share
            FROM {stretches} LEFT JOIN (
                SELECT process_id, max({total("ProcessInfo.uptime_ns", column="max")}) AS life_ns,
                    true AS is_once FROM {once}
                GROUP BY ALL HAVING count(DISTINCT {total(TOTAL_TIME, column="last_time_ns")}) = 1
                    AND max({total(TOTAL_TIME, column="count")}) = 1
            ) USING (process_id)
            WHERE over_ns > 0
        )"""
        least_share = min(self.warning_share, self.critical_share)
        for row in scope.worst(shares, f"share >= {least_share} AND pauses >= {self.least_pauses}", "share"):
            is_brief = row["stopped_ns"] < nanoseconds(self.least_stopped_seconds)
            if is_brief and (scope.is_live or row["stopped_ns"] < SECOND_NS / 10):
                continue
            in_full = row["runtime"] == "jvm" and row["full_ns"] > row["stopped_ns"] / 2
            yield self.finding(
                row,
                "info" if is_brief else "critical" if row["share"] >= self.critical_share else "warning",
                f"Collections stopped the program for {percent(row['share'])} of {duration(row['over_ns'])}.",
                {"stopped_share": row["share"], "span_ns": row["over_ns"], "time_ns": row["end_ns"]}
                | {key: row[key] for key in ("stopped_ns", "full_ns", "pauses")},
                _OVERHEAD_ADVICE["full" if in_full else row["runtime"]],
                row["share"],
            )
