"""A container that fills up, and what fills it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heapwatch_alerts.floor_history import heap_limits
from heapwatch_alerts.levels import ids, levels, means
from heapwatch_alerts.model import Evidence, Finding, Severity
from heapwatch_alerts.rises import find_rise
from heapwatch_alerts.rules.rule import MEBIBYTE, Rule, Run
from heapwatch_alerts.scope import Row, Scope, nanoseconds
from heapwatch_alerts.series import HOUR_SECONDS, Series
from heapwatch_alerts.wording import duration, percent, size
from heapwatch_core.aggregates.metric_names import CONTAINER_LIMIT, CONTAINER_USE, FLOORS, RESIDENT
from heapwatch_core.clock import SECOND_NS

_HEAP_PEAKS = ["GcPause.heap_before_bytes", "GcCycle.heap_before_bytes", FLOORS]
WHERE_ADVICE = {
    "heap": "The heap may grow beyond what the container allows. Lower its maximum to about three quarters "
    "of the limit (-XX:MaxRAMPercentage=75, +RTS -M), or raise the limit.",
    "off-heap": "The memory is outside the heap, so a heap dump will not show it. On a JVM, look at direct "
    "buffers, threads and native libraries: -XX:NativeMemoryTracking=summary, then jcmd PID "
    "VM.native_memory.",
    "other processes": "The memory is not this process's: look at the container's other processes, and at "
    "files in tmpfs.",
    None: "Raise the limit, or find what takes the memory. With a GC log, this alert says whether it is the "
    "heap.",
}


@dataclass(frozen=True, kw_only=True)
class MemoryLimitNear(Rule):
    # A level that rises is watched from the first share on, and one that stands still from the second.
    rising_share: float = 0.6
    warning_share: float = 0.95
    # Times until the limit is reached.
    warning_seconds: float = 4 * HOUR_SECONDS
    critical_seconds: float = 600
    window_seconds: float = 6 * HOUR_SECONDS
    hold_seconds: float = 30
    keep_seconds: float = 300

    def lacks(self, run: Run) -> str | None:
        return None if run.has(CONTAINER_LIMIT) else "no memory limit was reported: only a live agent sees it"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        latest = {
            name: f"arg_max(last, last_time_ns) FILTER (metric = '{metric}')"
            for name, metric in {
                "used": CONTAINER_USE,
                "resident": RESIDENT,
                "limit": CONTAINER_LIMIT,
            }.items()
        }
        suspects = scope.select(
            f"""SELECT process_id, service, coalesce({latest["used"]}, {latest["resident"]}) AS used_bytes,
                {latest["resident"]} AS resident_bytes, {latest["limit"]} AS limit_bytes
            FROM {scope.rows([CONTAINER_USE, RESIDENT, CONTAINER_LIMIT], 120)} GROUP BY process_id, service
            HAVING used_bytes / nullif(limit_bytes, 0) >= {min(self.rising_share, self.warning_share)}"""
        )
        if not (suspects := suspects and self._full_or_growing(scope, suspects)):
            return
        rows = scope.rows([CONTAINER_USE, RESIDENT], self.window_seconds, ids(suspects))
        memory = levels(scope, means(rows, "metric"))
        heaps = _heap_peaks(scope, self.window_seconds, ids(suspects))
        limits = scope.select(f"FROM {heap_limits(scope, self.window_seconds, ids(suspects))}")
        max_heaps = {row["process_id"]: row["max_bytes"] for row in limits}
        for row in suspects:
            process_id = row["process_id"]
            yield from self._judge(row, memory[process_id], heaps.get(process_id), max_heaps.get(process_id))

    def _full_or_growing(self, scope: Scope, suspects: list[Row]) -> list[Row]:
        """Most containers are well filled and level, and a line through their last hour says so cheaply."""
        rows = scope.closing_rows(
            [CONTAINER_USE, RESIDENT], min(self.window_seconds, HOUR_SECONDS), ids(suspects)
        )
        points = f"sum / count, (last_time_ns - to_ns) / {SECOND_NS}"
        rates = {
            row["process_id"]: row["rate"]
            for row in scope.select(
                f"""SELECT process_id, max(rate) AS rate FROM (
                    SELECT process_id, regr_slope({points}) AS rate FROM {rows} GROUP BY process_id, metric
                    HAVING regr_r2({points}) >= 0.1 AND isfinite(rate)
                ) GROUP BY process_id"""
            )
        }
        return [
            row
            for row in suspects
            if row["used_bytes"] >= self.warning_share * row["limit_bytes"]
            or 5 * rates.get(row["process_id"], 0) * self.warning_seconds
            >= row["limit_bytes"] - row["used_bytes"]
        ]

    def _judge(
        self, row: Row, memory: dict[str, Series], heap: Series | None, max_heap_bytes: int | None
    ) -> Iterator[Finding]:
        used = memory.get(CONTAINER_USE) or memory[RESIDENT]
        share, room_bytes = (
            row["used_bytes"] / row["limit_bytes"],
            max(row["limit_bytes"] - row["used_bytes"], 0),
        )
        rise = find_rise(used, max(8 * MEBIBYTE, room_bytes / 4), 0.02, None)
        since = np.array([rise.from_seconds, 0]) if rise else None
        where = where_held(_part(used, since), _part(memory.get(RESIDENT), since), _part(heap, since))
        left_seconds = room_bytes / rise.per_second if rise else None
        # A heap that grows into a maximum that fits will stop by itself.
        if where == "heap" and heap and max_heap_bytes and max_heap_bytes - heap.values[-1] < room_bytes:
            left_seconds = None
        is_heading = left_seconds is not None and left_seconds <= self.warning_seconds
        if share < self.warning_share and not is_heading:
            return
        summary = f"The container uses {size(row['used_bytes'])}, {percent(share)} of its limit"
        if left_seconds is not None:
            summary += f", and reaches it in about {duration(nanoseconds(left_seconds))}"
        if where:
            summary += f". Most of {'the growth' if rise else 'it'} is {'' if where == 'off-heap' else 'in '}"
            summary += "the heap" if where == "heap" else where
        evidence: Evidence = {key: row[key] for key in ("used_bytes", "resident_bytes", "limit_bytes")} | {
            "where": where,
            "heap_peak_bytes": float(heap.values[-1]) if heap else None,
            "bytes_per_second": rise.per_second if rise else None,
            "full_in_ns": None if left_seconds is None else nanoseconds(left_seconds),
        }
        is_critical = left_seconds is not None and left_seconds <= self.critical_seconds
        severity: Severity = "critical" if is_critical else "warning"
        yield self.finding(row, severity, summary + ".", evidence, WHERE_ADVICE[where], share)


def _heap_peaks(scope: Scope, seconds: float, process_ids: list[int]) -> dict[int, Series]:
    """The most heap that was in use so far: pages that a heap has touched stay resident."""
    source = f"""(SELECT *, '' AS name, max AS value, last_time_ns AS time_ns
        FROM {scope.rows(_HEAP_PEAKS, seconds, process_ids)})"""
    return {
        process_id: Series(named[""].seconds, np.maximum.accumulate(named[""].values))
        for process_id, named in levels(scope, source, "max").items()
    }


def _part(series: Series | None, since: np.ndarray | None) -> float | None:
    """The growth between two times, or with none the latest level."""
    if series is None:
        return None
    return float(series.values[-1] if since is None else np.diff(series.at(since))[0])


def where_held(
    used_bytes: float | None, resident_bytes: float | None, heap_bytes: float | None
) -> str | None:
    if used_bytes and resident_bytes is not None and resident_bytes < used_bytes / 2:
        return "other processes"
    if heap_bytes is None or not used_bytes:
        return None
    return "heap" if heap_bytes >= (resident_bytes or used_bytes) / 2 else "off-heap"
