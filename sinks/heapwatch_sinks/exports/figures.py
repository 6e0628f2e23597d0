"""Reads from the history the figures that every exporter sends."""

import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heapwatch_core.aggregates.histogram import quantile
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import DAY_NS, MINUTE_NS
from heapwatch_sinks.exports.catalog import PAUSE_MAX, PAUSE_P99, PAUSES, PROCESSES, Export, exports_of
from heapwatch_sinks.exports.levels import Levels
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tables import TOTAL_KEYS

_RECENT_NS = 5 * MINUTE_NS
# Longer than an event may be late. The totals stay, and go on from where they were if the service returns.
_SILENT_SERVICE_NS = 8 * DAY_NS


class Service(NamedTuple):
    name: str
    runtime: str


@dataclass
class Point:
    """In the history's own units. Only a histogram has more than a value, which is then its sum."""

    value: int = 0
    extremes: list[int] = field(default_factory=list)
    buckets: Counter[int] = field(default_factory=Counter)


# By the export's name, then by the values of its labels.
type Points = dict[str, dict[tuple[str, ...], Point]]


class Figures(NamedTuple):
    services: dict[Service, Points]
    omitted_services: int


class FigureReader:
    """Safe to share between threads."""

    def __init__(self, history: History, most_services: int) -> None:
        self._history, self._most_services = history, most_services
        self._levels = Levels(history)
        self._lock = threading.Lock()

    def read(self, now_ns: int) -> Figures:
        services: dict[Service, Points] = defaultdict(lambda: defaultdict(lambda: defaultdict(Point)))

        def point(export: Export, row: dict[str, Any], labels: dict[str, Any]) -> Point:
            return services[Service(row["service"], row["runtime"])][export.name][export.label_values(labels)]

        with self._lock:
            totals, levels, recent = (
                self._totals(now_ns),
                self._levels.by_service(now_ns),
                self._recent(now_ns),
            )
        for export, row in _matched(exports_of("histogram", "counter"), totals):
            total = point(export, row, row)
            total.value += row["sum"]
            total.extremes += [row["min"], row["max"]]
            total.buckets.update(dict(zip(row["buckets"], row["bucket_counts"], strict=True)))
        for export, row in _matched([PROCESSES, *exports_of("level", "peak")], levels):
            level = point(export, row, json.loads(row["labels"]))
            level.value = level.value + int(row["level"]) if export.kind == "level" else row["peak"]
        for row in recent:
            p99_ns = quantile(row["buckets"], row["bucket_counts"], 0.99, row["min"], row["max"])
            point(PAUSE_P99, row, {}).value, point(PAUSE_MAX, row, {}).value = p99_ns, row["max"]

        def rank(service: Service) -> tuple[int, Service]:
            return -sum(point.value for point in services[service].get(PROCESSES.name, {}).values()), service

        kept = sorted(sorted(services, key=rank)[: self._most_services])
        return Figures({service: services[service] for service in kept}, len(services) - len(kept))

    def _totals(self, now_ns: int) -> list[dict[str, Any]]:
        metrics = ", ".join(f"'{export.metric}'" for export in exports_of("histogram", "counter"))
        of_known_services = f"""(
            FROM service_totals WHERE metric IN ({metrics})
            QUALIFY max(last_time_ns) OVER (PARTITION BY service, runtime) > {now_ns - _SILENT_SERVICE_NS}
        )"""
        return self._history.query(merge_sql(of_known_services, TOTAL_KEYS, wide_sum=True))

    def _recent(self, now_ns: int) -> list[dict[str, Any]]:
        pauses = "(FROM service_windows WHERE metric = $metric AND start_ns >= $from_ns)"
        return self._history.query(
            merge_sql(pauses, ["service", "runtime"]), metric=PAUSES.metric, from_ns=now_ns - _RECENT_NS
        )


def _matched(exports: list[Export], rows: list[dict[str, Any]]) -> list[tuple[Export, dict[str, Any]]]:
    return [(export, row) for export in exports for row in rows if row["metric"] == export.metric]
