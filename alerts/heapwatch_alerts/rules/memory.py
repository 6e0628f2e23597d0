"""The operating system's side: a container that fills up, and a death for lack of memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heapwatch_alerts.floors import FLOORS, heap_limits
from heapwatch_alerts.levels import ids, levels, means
from heapwatch_alerts.model import Evidence, Finding, Severity
from heapwatch_alerts.rises import find_rise
from heapwatch_alerts.rules.rule import MEBIBYTE, Rule, Run
from heapwatch_alerts.scope import Row, Scope, among, label, nanoseconds, total
from heapwatch_alerts.series import HOUR_SECONDS, Series
from heapwatch_alerts.wording import duration, percent, size
from heapwatch_core.clock import DAY_NS, MINUTE_NS, SECOND_NS

_USED, _RESIDENT, _LIMIT = (f"MemoryStat.{name}_bytes" for name in ("cgroup", "resident", "cgroup_limit"))
_HEAP_PEAKS = ["GcPause.heap_before_bytes", "GcCycle.heap_before_bytes", FLOORS]
_FOR_MEMORY = f"{label('reason')} IN ('killed_for_memory', 'out_of_memory')"
_WHERE_ADVICE = {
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
        return None if run.has(_LIMIT) else "no memory limit was reported: only a live agent sees it"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        latest = {
            name: f"arg_max(last, last_time_ns) FILTER (metric = '{metric}')"
            for name, metric in {"used": _USED, "resident": _RESIDENT, "limit": _LIMIT}.items()
        }
        suspects = scope.select(
            f"""SELECT process_id, service, coalesce({latest["used"]}, {latest["resident"]}) AS used_bytes,
                {latest["resident"]} AS resident_bytes, {latest["limit"]} AS limit_bytes
            FROM {scope.rows([_USED, _RESIDENT, _LIMIT], 120)} GROUP BY process_id, service
            HAVING used_bytes / nullif(limit_bytes, 0) >= {min(self.rising_share, self.warning_share)}"""
        )
        if not (suspects := suspects and self._full_or_growing(scope, suspects)):
            return
        rows = scope.rows([_USED, _RESIDENT], self.window_seconds, ids(suspects))
        memory = levels(scope, means(rows, "metric"))
        heaps = _heap_peaks(scope, self.window_seconds, ids(suspects))
        limits = scope.select(f"FROM {heap_limits(scope, self.window_seconds, ids(suspects))}")
        max_heaps = {row["process_id"]: row["max_bytes"] for row in limits}
        for row in suspects:
            process_id = row["process_id"]
            yield from self._judge(row, memory[process_id], heaps.get(process_id), max_heaps.get(process_id))

    def _full_or_growing(self, scope: Scope, suspects: list[Row]) -> list[Row]:
        """Most containers are well filled and level, and a line through their last hour says so cheaply."""
        rows = scope.closing_rows([_USED, _RESIDENT], min(self.window_seconds, HOUR_SECONDS), ids(suspects))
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
        used = memory.get(_USED) or memory[_RESIDENT]
        share, room_bytes = (
            row["used_bytes"] / row["limit_bytes"],
            max(row["limit_bytes"] - row["used_bytes"], 0),
        )
        rise = find_rise(used, max(8 * MEBIBYTE, room_bytes / 4), 0.02, None)
        since = np.array([rise.from_seconds, 0]) if rise else None
        where = _where(_part(used, since), _part(memory.get(_RESIDENT), since), _part(heap, since))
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
        yield self.finding(row, severity, summary + ".", evidence, _WHERE_ADVICE[where], share)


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


def _where(used_bytes: float | None, resident_bytes: float | None, heap_bytes: float | None) -> str | None:
    if used_bytes and resident_bytes is not None and resident_bytes < used_bytes / 2:
        return "other processes"
    if heap_bytes is None or not used_bytes:
        return None
    return "heap" if heap_bytes >= (resident_bytes or used_bytes) / 2 else "off-heap"


@dataclass(frozen=True, kw_only=True)
class OutOfMemory(Rule):
    every_seconds = 2
    outlives_process = True

    # How long the alert stays after a death.
    window_seconds: float = 900
    keep_seconds: float = 0

    def lacks(self, run: Run) -> str | None:
        return None if run.has("ProcessExit.events") else "the input does not say how the process ended"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        scope = scope.reaching(self.window_seconds)
        recent = f"last_time_ns > {(scope.now_ns or 0) - nanoseconds(self.window_seconds)}"
        exits = f"""(SELECT process_id, service, runtime, last_time_ns AS time_ns, {label("reason")}
                AS reason
            FROM {scope.rows(["ProcessExit.events"], self.window_seconds)}
            WHERE {_FOR_MEMORY} AND {recent if scope.is_live else "true"})"""
        deaths = scope.worst(exits, "true", "time_ns")
        if not deaths:
            return
        minutes, restarts = self._last_minutes(scope, deaths), self._restarts(scope, deaths)
        for row in deaths:
            yield self._finding(row, minutes.get(row["process_id"], {}), restarts[row["process_id"]])

    def _last_minutes(self, scope: Scope, deaths: list[Row]) -> dict[int, Row]:
        ends = {"floor": FLOORS, "resident": _RESIDENT}
        columns = [
            f"{pick}(last, last_time_ns) FILTER (metric = '{metric}') AS {name}_{when}_bytes"
            for name, metric in ends.items()
            for when, pick in {"before": "arg_min", "last": "arg_max"}.items()
        ]
        metrics = [*ends.values(), _LIMIT, "HeapFloor.max_bytes", "GcPause.duration_ns"]
        rows = scope.select(
            f"""SELECT process_id, {", ".join(columns)}, max({total(_LIMIT, column="max")}) AS limit_bytes,
                max({total("HeapFloor.max_bytes", column="max")}) AS max_heap_bytes,
                sum({total("GcPause.duration_ns")}) AS stopped_ns, max(to_ns) - min(last_time_ns) AS span_ns
            FROM {scope.rows(metrics, 300, ids(deaths))} WHERE last_time_ns > to_ns - {5 * MINUTE_NS}
            GROUP BY process_id"""
        )
        return {row.pop("process_id"): row for row in rows}

    def _restarts(self, scope: Scope, deaths: list[Row]) -> dict[int, Row]:
        """The day's earlier processes of the same container, or outside containers of the same host."""
        place = "host, service, labels['k8s.pod.name'] AS pod, labels['k8s.container.name'] AS container"
        # Kubernetes also counts the restarts from before heapwatch looked.
        counted = "coalesce(try_cast(labels['k8s.container.restart_count'] AS INTEGER), 0) AS counted"
        rows = scope.query(
            f"""WITH placed AS (SELECT id, first_seen_ns, last_seen_ns, {place}, {counted} FROM processes)
            SELECT dead.id, greatest(count(earlier.id), dead.counted) AS earlier_restarts,
                count(*) FILTER (earlier.id IN (
                    SELECT process_id FROM windows WHERE metric = 'ProcessExit.events' AND {_FOR_MEMORY}
                    AND start_ns + width_ns > {min(row["time_ns"] for row in deaths) - DAY_NS}
                )) AS earlier_memory_deaths
            FROM placed dead LEFT JOIN placed earlier
                ON dead.host = earlier.host AND dead.service = earlier.service
                AND dead.pod IS NOT DISTINCT FROM earlier.pod
                AND dead.container IS NOT DISTINCT FROM earlier.container
                AND earlier.first_seen_ns < dead.first_seen_ns
                AND earlier.last_seen_ns BETWEEN dead.last_seen_ns - {DAY_NS}
                    AND least(dead.first_seen_ns + {MINUTE_NS}, dead.last_seen_ns - 1)
            WHERE {among("dead.id", ids(deaths))} GROUP BY dead.id, dead.counted"""
        )
        return {row.pop("id"): row for row in rows}

    def _finding(self, row: Row, minutes: Row, restarts: Row) -> Finding:
        was_killed = row["reason"] == "killed_for_memory"
        summary = (
            "The kernel killed the process for lack of memory."
            if was_killed
            else "The process ran out of memory."
        )
        for name, words in {"floor": "the heap's floor", "resident": "resident memory"}.items():
            if minutes.get(f"{name}_last_bytes") is not None and minutes["span_ns"]:
                summary += (
                    f" In its last {duration(minutes['span_ns'])}, {words} went from "
                    f"{size(minutes[f'{name}_before_bytes'])} to {size(minutes[f'{name}_last_bytes'])}."
                )
        if restarts["earlier_restarts"]:
            summary += (
                f" Earlier restarts: {restarts['earlier_restarts']}. Earlier deaths for lack of memory in "
                f"the last day: {restarts['earlier_memory_deaths']}."
            )
        resident_bytes = minutes.get("resident_last_bytes")
        heap_bytes = minutes.get("max_heap_bytes") or minutes.get("floor_last_bytes")
        advice = (
            _WHERE_ADVICE[_where(resident_bytes, resident_bytes, heap_bytes)]
            if was_killed
            else "If the floor was rising, it is a leak; if not, raise the heap's maximum. On a JVM, "
            "-XX:+HeapDumpOnOutOfMemoryError keeps the evidence next time."
        )
        evidence = {"reason": row["reason"], "time_ns": row["time_ns"]} | minutes | restarts
        return self.finding(row, "critical", summary, evidence, advice, row["time_ns"])
