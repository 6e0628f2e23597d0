"""A death for lack of memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.levels import ids
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.memory_limit import WHERE_ADVICE, where_held
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Row, Scope, among, label, nanoseconds, total
from heapwatch_alerts.wording import duration, size
from heapwatch_core.aggregates.metric_names import CONTAINER_LIMIT, FLOORS, MAX_HEAP, PAUSES, RESIDENT
from heapwatch_core.clock import DAY_NS, MINUTE_NS

_FOR_MEMORY = f"{label('reason')} IN ('killed_for_memory', 'out_of_memory')"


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
        ends = {"floor": FLOORS, "resident": RESIDENT}
        columns = [
            f"{pick}(last, last_time_ns) FILTER (metric = '{metric}') AS {name}_{when}_bytes"
            for name, metric in ends.items()
            for when, pick in {"before": "arg_min", "last": "arg_max"}.items()
        ]
        metrics = [*ends.values(), CONTAINER_LIMIT, MAX_HEAP, PAUSES]
        rows = scope.select(
            f"""SELECT process_id, {", ".join(columns)},
                max({total(CONTAINER_LIMIT, column="max")}) AS limit_bytes,
                max({total(MAX_HEAP, column="max")}) AS max_heap_bytes,
                sum({total(PAUSES)}) AS stopped_ns, max(to_ns) - min(last_time_ns) AS span_ns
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
            WHERE_ADVICE[where_held(resident_bytes, resident_bytes, heap_bytes)]
            if was_killed
            else "If the floor was rising, it is a leak; if not, raise the heap's maximum. On a JVM, "
            "-XX:+HeapDumpOnOutOfMemoryError keeps the evidence next time."
        )
        evidence = {"reason": row["reason"], "time_ns": row["time_ns"]} | minutes | restarts
        return self.finding(row, "critical", summary, evidence, advice, row["time_ns"])
