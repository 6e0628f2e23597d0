"""The figures by service, as OTLP requests."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, Metric

from heapwatch_core.aggregates.histogram import BUCKETS_PER_DOUBLING, SCALE, ZERO_BUCKET
from heapwatch_sinks.exports.catalog import EXPORTS, Export
from heapwatch_sinks.exports.figures import Figures, Point, Service

# Our buckets are of nanoseconds and OTLP's must be of seconds. 10^9 is 956.7 buckets, so edges move 0.6%.
_BUCKETS_PER_BILLION = round(math.log2(1e9) * BUCKETS_PER_DOUBLING)
# Well below the few megabytes at which receivers and proxies begin to refuse.
_MOST_REQUEST_BYTES = 512 << 10
_UNITS = {"seconds": "s", "bytes": "By", "": ""}
# As the JVM's own notifications word it.
_GC_ACTIONS = {
    "young": "end of minor GC",
    "mixed": "end of minor GC",
    "full": "end of major GC",
    "phase": "end of concurrent GC pause",
}


class Origin(NamedTuple):
    """Which history the totals are from, and since when it has sent them."""

    instance_id: str
    start_ns: int


def otlp_requests(figures: Figures, origin: Origin, now_ns: int) -> Iterator[ExportMetricsServiceRequest]:
    request, size = ExportMetricsServiceRequest(), 0
    for service, exports in figures.services.items():
        resource = request.resource_metrics.add()
        attributes = {
            "service.name": service.name,
            "service.instance.id": f"heapwatch-{origin.instance_id}-{service.runtime}",
            "heapwatch.runtime": service.runtime,
        }
        resource.resource.attributes.extend(_attributes(attributes))
        scope = resource.scope_metrics.add(scope={"name": "heapwatch"})
        for export in EXPORTS:
            if points := exports.get(export.name):
                scope.metrics.append(_metric(service, export, points, min(origin.start_ns, now_ns), now_ns))
        size += resource.ByteSize()
        if size > _MOST_REQUEST_BYTES:
            yield request
            request, size = ExportMetricsServiceRequest(), 0
    if size:
        yield request


def _attributes(values: Mapping[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in values.items()]


def _metric(
    service: Service, export: Export, points: Mapping[tuple[str, ...], Point], start_ns: int, now_ns: int
) -> Metric:
    jvm_name = export.jvm_name if service.runtime == "jvm" else None
    name = jvm_name or f"heapwatch.{export.name}"
    metric = Metric(name=name, description=export.meaning, unit=_UNITS[export.unit])
    for values, point in sorted(points.items()):
        labels = dict(zip(export.labels, values, strict=True))
        common: dict[str, Any] = {
            "attributes": _attributes(_jvm_labels(export, labels) if jvm_name else labels),
            "start_time_unix_nano": start_ns,
            "time_unix_nano": now_ns,
        }
        if export.kind == "histogram":
            metric.exponential_histogram.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
            metric.exponential_histogram.data_points.add(**common, **_histogram(export, point))
        elif export.kind in ("counter", "level"):
            metric.sum.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
            metric.sum.is_monotonic = export.kind == "counter"
            metric.sum.data_points.add(**common, as_double=export.scaled(point.value))
        else:
            metric.gauge.data_points.add(**common, as_double=export.scaled(point.value))
    return metric


def _jvm_labels(export: Export, labels: dict[str, str]) -> dict[str, str]:
    if export.kind == "histogram":
        return labels | {"jvm.gc.action": _GC_ACTIONS.get(labels["kind"], "end of GC pause")}
    pool = labels.get("generation", "heap")
    return {"jvm.memory.pool.name": pool, "jvm.memory.type": "non_heap" if pool == "metaspace" else "heap"}


def _histogram(export: Export, point: Point) -> dict[str, Any]:
    occupied = sorted(point.buckets.keys() - {ZERO_BUCKET})
    span = range(occupied[0], occupied[-1] + 1) if occupied else range(0)
    return {
        "count": point.buckets.total(),
        "sum": export.scaled(point.value),
        "min": export.scaled(min(point.extremes)),
        "max": export.scaled(max(point.extremes)),
        "scale": SCALE,
        "zero_count": point.buckets[ZERO_BUCKET],
        "positive": {
            "offset": span.start - _BUCKETS_PER_BILLION,
            "bucket_counts": [point.buckets[bucket] for bucket in span],
        },
    }
