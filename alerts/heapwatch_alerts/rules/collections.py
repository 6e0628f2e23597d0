"""Collections that should be rare: full ones, requested ones and failed ones."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.conditions import IS_EXPLICIT, IS_REQUESTED, STOPS_WORLD
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Row, Scope, label, nanoseconds, total
from heapwatch_alerts.wording import duration, percent, size, span
from heapwatch_core.aggregates.metric_names import CYCLES, PAUSES, STALLS, TOTAL_COLLECTIONS, TOTAL_TIME
from heapwatch_core.clock import SECOND_NS

_NO_CAUSES = "no single collections, with their causes, were reported"
_IS_FULL = f"{label('kind')} = 'full'"

_FAILURES = {
    "evacuation": (
        "evacuation failures",
        "G1 had no free region to copy survivors into. Raise -Xmx or -XX:G1ReservePercent, start marking "
        "earlier with a lower -XX:InitiatingHeapOccupancyPercent, and leave the young size (-Xmn) to G1.",
    ),
    "promotion": (
        "promotion failures",
        "The old generation had no room for what a young collection promoted. Raise -Xmx, or promote less "
        "with larger survivor spaces.",
    ),
    "concurrent_mode": (
        "concurrent mode failures",
        "The old generation filled before CMS had swept it. Lower -XX:CMSInitiatingOccupancyFraction or "
        "raise -Xmx.",
    ),
    "degenerated": (
        "degenerated collections",
        "The program allocates faster than Shenandoah frees. Raise -Xmx or -XX:ConcGCThreads.",
    ),
    "stalls": (
        "allocation stalls",
        "Threads waited for memory, because the program allocates faster than the collector frees. Raise the "
        "heap's maximum, give the collector more processors (-XX:ConcGCThreads on a JVM), or allocate less.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class FullGcStorm(Rule):
    """Serial and Parallel end each tooth of a healthy sawtooth with a full collection, so a count alone is
    not a storm: they must also be costly, futile, nearly all that runs, or very many."""

    runtimes = ("jvm",)

    least_collections: int = 5
    window_seconds: float = 120
    stopped_share: float = 0.1
    critical_share: float = 0.5
    kept_share: float = 0.8
    per_minute: float = 60

    def lacks(self, run: Run) -> str | None:
        return None if run.has(PAUSES, TOTAL_COLLECTIONS) else "no collections were reported"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        forced = f"{_IS_FULL} AND NOT {IS_REQUESTED}"
        young = f"{label('kind')} IN ('young', 'mixed')"
        totals = {
            "fulls": f"coalesce({total(PAUSES, forced, 'count')}, {total(TOTAL_COLLECTIONS, forced)})",
            "youngs": f"coalesce({total(PAUSES, young, 'count')}, {total(TOTAL_COLLECTIONS, young)})",
            "full_ns": f"coalesce({total(PAUSES, forced)}, "
            f"{total(TOTAL_TIME, f'{forced} AND {STOPS_WORLD}')})",
            "for_metadata": total(PAUSES, f"{forced} AND {label('cause')} LIKE 'Metadata%'", "count"),
            "by_fallback": total(PAUSES, f"{forced} AND {label('cause')} LIKE 'G1 %'", "count"),
            "before_bytes": total("GcPause.heap_before_bytes", forced),
            "after_bytes": total("GcPause.heap_after_bytes", forced),
        }
        metrics = [PAUSES, "GcPause.heap_before_bytes", "GcPause.heap_after_bytes"]
        metrics += [TOTAL_COLLECTIONS, TOTAL_TIME]
        # A snapshot's totals have no span, and a JVM's first second is full of collections that size its
        # heap.
        stretches = f"""(
            SELECT *, if(timed, full_ns / greatest(span_ns, {10 * SECOND_NS}), 0) AS share,
                if(timed, fulls * {60 * SECOND_NS} / greatest(span_ns, {10 * SECOND_NS}), 0) AS per_minute,
                after_bytes / nullif(before_bytes, 0) AS kept
            FROM (
                FROM {scope.stretches(metrics, self.window_seconds, totals)} UNION ALL
                FROM {scope.stretches(metrics, self.window_seconds, totals, shrink=True)}
            ) WHERE span_ns > 0 OR fulls > youngs
        )"""
        # Loading classes causes a few at every start.
        condition = f"""fulls - least(for_metadata, 4) >= {self.least_collections} AND (
            share >= {self.stopped_share} OR kept >= {self.kept_share} OR per_minute >= {self.per_minute}
            OR fulls > youngs OR greatest(by_fallback, for_metadata) >= {self.least_collections})"""
        return map(self._finding, scope.worst(stretches, condition, "(share, fulls)"))

    def _finding(self, row: Row) -> Finding:
        summary = f"{row['fulls']:.0f} full collections"
        if row["span_ns"]:
            summary += f" in {span(row, row['span_ns'])}"
        summary += f" stopped the program for {duration(row['full_ns'])}"
        left_bytes = row["after_bytes"] / row["fulls"] if row["kept"] else None
        if left_bytes:
            summary += (
                f", and freed {percent(1 - row['kept'])} of the heap in use, leaving {size(left_bytes)}"
            )
        advice = (
            "Class metadata, not the heap, sets them off: raise -XX:MetaspaceSize and -XX:MaxMetaspaceSize, "
            "and look for class loaders that are never released."
            if row["for_metadata"] > row["fulls"] / 2
            else "The old generation is too small for what stays live or is promoted. Raise -Xmx to about "
            "three times the live data, or find what holds it: jcmd PID GC.class_histogram."
        )
        evidence = {
            "full_collections": row["fulls"],
            "young_collections": row["youngs"],
            "span_ns": row["span_ns"] if row["timed"] else None,
            "stopped_ns": row["full_ns"],
            "left_bytes": left_bytes,
            "time_ns": row["end_ns"],
        }
        is_critical = row["span_ns"] and row["share"] >= self.critical_share
        return self.finding(
            row, "critical" if is_critical else "warning", summary + ".", evidence, advice, row["share"]
        )


@dataclass(frozen=True, kw_only=True)
class ExplicitGc(Rule):
    runtimes = ("jvm", "art")

    # RMI's hourly call stays well below this.
    least_calls: int = 3
    window_seconds: float = 600

    def lacks(self, run: Run) -> str | None:
        return None if run.has(PAUSES, CYCLES, TOTAL_COLLECTIONS) else _NO_CAUSES

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        totals = {
            "fulls": total(PAUSES, f"{IS_EXPLICIT} AND {_IS_FULL}", "count"),
            "youngs": total(PAUSES, f"{IS_EXPLICIT} AND {label('kind')} = 'young'", "count"),
            "cycles": total(CYCLES, IS_EXPLICIT, "count"),
            "summed": total(
                TOTAL_COLLECTIONS, f"{IS_EXPLICIT} AND {label('kind')} IN ('full', 'concurrent')"
            ),
            "stopped_ns": f"coalesce({total(PAUSES, IS_EXPLICIT)}, {total(TOTAL_TIME, IS_EXPLICIT)})",
        }
        metrics = [PAUSES, CYCLES, TOTAL_COLLECTIONS, TOTAL_TIME]
        # One call can show as a young pause, a full pause and a cycle.
        stretches = f"""(SELECT *, greatest(fulls, youngs, cycles, summed) AS calls
            FROM {scope.stretches(metrics, self.window_seconds, totals)})"""
        # A long run's windows may be wider than the rule's own.
        condition = (
            f"calls >= {self.least_calls} * greatest(span_ns // {nanoseconds(self.window_seconds)}, 1)"
        )
        for row in scope.worst(stretches, condition, "calls"):
            cost = (
                f", which stopped the program for {duration(row['stopped_ns'])}" if row["stopped_ns"] else ""
            )
            # Android itself asks for a collection now and then, and they are concurrent.
            is_many = row["timed"] and row["calls"] >= 3 * self.least_calls
            advice = "Find the caller and remove the call."
            if row["runtime"] == "jvm":
                advice += (
                    " JFR's jdk.SystemGC event has its stack. Until then, -XX:+ExplicitGCInvokesConcurrent "
                    "makes it cheap under G1. -XX:+DisableExplicitGC ignores it, but direct buffers rely on "
                    "it when they reach -XX:MaxDirectMemorySize."
                )
            yield self.finding(
                row,
                "warning" if row["runtime"] == "jvm" or is_many else "info",
                f"System.gc() was called {row['calls']:.0f} times in {span(row, row['span_ns'])}{cost}.",
                {"calls": row["calls"], "stopped_ns": row["stopped_ns"] or None, "time_ns": row["end_ns"]},
                advice,
                row["calls"],
            )


@dataclass(frozen=True, kw_only=True)
class AllocationFailure(Rule):
    """Not the cause "Allocation Failure", which is how every young collection begins."""

    runtimes = ("jvm", "art")

    # G1 on recent JDKs fails now and then in a small heap, and at no cost. Such failures are only noted.
    least_failures: int = 2
    failing_time_share: float = 0.001
    least_stalls: int = 3
    least_stalled_seconds: float = 0.1
    window_seconds: float = 300

    def lacks(self, run: Run) -> str | None:
        return None if run.has(PAUSES, STALLS, CYCLES, TOTAL_COLLECTIONS) else _NO_CAUSES

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        is_allocation = f"{label('kind')} = 'allocation'"
        totals = {kind: total(PAUSES, f"{label('failure')} = '{kind}'", "count") for kind in _FAILURES}
        totals["stalls"] = total(STALLS, is_allocation, "count")
        totals["stalled_ns"] = total(STALLS, is_allocation)
        totals["failed_ns"] = total(PAUSES, f"{label('failure')} IS NOT NULL")
        totals["pauses"] = total(PAUSES, f"{label('kind')} != 'phase'", "count")
        # Some logs give the cycles that a stall set off, but not the stalls.
        is_stalled = f"{label('cause')} = 'Allocation Stall'"
        totals["stalled_cycles"] = (
            f"coalesce({total(CYCLES, is_stalled, 'count')}, {total(TOTAL_COLLECTIONS, is_stalled)})"
        )
        metrics = [PAUSES, STALLS, CYCLES, TOTAL_COLLECTIONS]
        failures = " + ".join(kind for kind in _FAILURES if kind != "stalls")
        stalled_ns = nanoseconds(self.least_stalled_seconds)
        stretches = f"""(
            SELECT * REPLACE (greatest(stalls, stalled_cycles) AS stalls), {failures} AS failures,
                greatest(failed_ns, stalled_ns) >= {SECOND_NS}
                OR (failures >= {self.least_failures}
                    AND (failed_ns >= {self.failing_time_share} * span_ns OR 2 * failures >= pauses))
                OR (stalls >= {self.least_stalls} AND stalled_ns >= {stalled_ns})
                OR (stalls = 0 AND stalled_cycles >= {self.least_stalls}) AS is_harmful
            FROM {scope.stretches(metrics, self.window_seconds, totals)}
        )"""
        for row in scope.worst(stretches, "failures + stalls > 0", "(is_harmful, failures + stalls)"):
            kind = max(_FAILURES, key=row.__getitem__)
            words, advice = _FAILURES[kind]
            summary = (
                f"{row[kind]:.0f} {words if row[kind] > 1 else words[:-1]} in {span(row, row['span_ns'])}"
            )
            if kind == "stalls" and row["stalled_ns"]:
                summary += f" held threads up for {duration(row['stalled_ns'])}"
            elif kind != "stalls":
                summary += f" stopped the program for {duration(row['failed_ns'])}"
            yield self.finding(
                row,
                "warning" if row["is_harmful"] else "info",
                summary + ".",
                {"kind": kind, "time_ns": row["end_ns"], "stalled_ns": row["stalled_ns"] or None}
                | {key: row[key] for key in ("failures", "failed_ns", "stalls")},
                advice,
                row["failures"] + row["stalls"],
            )
