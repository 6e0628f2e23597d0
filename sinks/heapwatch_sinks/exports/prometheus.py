"""The figures by service, in Prometheus's text format."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from heapwatch_core.aggregates.histogram import BUCKETS_PER_DOUBLING
from heapwatch_sinks.exports.catalog import EXPORTS, Export
from heapwatch_sinks.exports.figures import Figures, Point

# 2^18 ns is 0.26 ms and 2^35 ns is 34 s. Powers of two are edges of our own buckets, so the counts are exact.
_BOUND_EXPONENTS = range(18, 36)


def prometheus_name(export: Export) -> str:
    return "_".join(filter(None, ["heapwatch", *export.name.split("."), export.unit]))


def prometheus_text(figures: Figures) -> bytes:
    return generate_latest(_Families(figures))


class _Families(Collector):
    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    def collect(self) -> Iterator[Metric]:
        yield from (family for family in map(self._family, EXPORTS) if family.samples)
        yield GaugeMetricFamily(
            "heapwatch_omitted_services",
            "Services that are left out here, because there are more than exported_services.",
            self._figures.omitted_services,
        )

    def _family(self, export: Export) -> Metric:
        name, labels = prometheus_name(export), ["service", "runtime", *export.labels]
        points = [
            ([*service, *values], point)
            for service, exports in self._figures.services.items()
            for values, point in sorted(exports.get(export.name, {}).items())
        ]
        if export.kind == "histogram":
            histograms = HistogramMetricFamily(name, export.meaning, labels=labels)
            for values, point in points:
                histograms.add_metric(values, _cumulative_buckets(point), export.scaled(point.value))
            return histograms
        family_type = CounterMetricFamily if export.kind == "counter" else GaugeMetricFamily
        family = family_type(name, export.meaning, labels=labels)
        for values, point in points:
            family.add_metric(values, export.scaled(point.value))
        return family


def _cumulative_buckets(point: Point) -> list[tuple[str, float]]:
    by_doubling = [0] * 64
    for bucket, count in point.buckets.items():
        by_doubling[max(bucket, 0) // BUCKETS_PER_DOUBLING] += count
    bounded = [(repr(2**exponent / 1e9), sum(by_doubling[:exponent])) for exponent in _BOUND_EXPONENTS]
    return [*bounded, ("+Inf", sum(by_doubling))]
