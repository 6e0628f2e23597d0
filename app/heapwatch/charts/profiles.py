"""What only one runtime reports: GHC's sparks and census, BEAM's carriers and Android's methods."""

from collections import Counter
from collections.abc import Iterator, Mapping

from heapwatch.charts.model import Chart, Series
from heapwatch.charts.timeline import Timeline, drawn
from heapwatch.figures.selection import Selection
from heapwatch.units import duration
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import CENSUS
from heapwatch_producers.reading.capping import OTHER

_OUTCOMES = {
    "converted": "Converted: ran in parallel",
    "fizzled": "Fizzled: evaluated elsewhere first",
    "gcd": "Collected: never needed",
    "dud": "Dud: already evaluated",
    "overflowed": "Overflowed: the pool was full",
    "pruned": "Pruned: discarded",
}
SNAPSHOT_METRICS = (
    *(CENSUS, "CarrierStat.carrier_bytes", "CarrierStat.block_bytes"),
    *("MethodStat.exclusive_ns", "MethodStat.inclusive_ns"),
    *("MethodTrace.records", "MethodTrace.clock_overhead_ns"),
)
METRICS = (*SNAPSHOT_METRICS, *(f"SparkStat.{outcome}" for outcome in _OUTCOMES))
_MOST_BANDS = 8
_MOST_BARS = 12


def profile_charts(timeline: Timeline) -> Iterator[Chart]:
    yield _sparks(timeline)
    yield _census(timeline)
    yield from _carriers(timeline)
    yield _methods(timeline)


def profile_tables(query: Query, rows: Selection) -> list[Chart]:
    """Those that need no time axis, and so can be printed."""
    timeline = Timeline(query, rows.metrics(*SNAPSHOT_METRICS))
    charts = [_largest_census(timeline), *_carriers(timeline), _methods(timeline)]
    return [chart for chart in charts if chart.series and chart.kind == "categories"]


def _largest_census(timeline: Timeline) -> Chart:
    samples = timeline.samples(CENSUS, "band").values()
    bands = dict(
        Counter(max(samples, key=lambda sample: sum(sample.values()), default={})).most_common(_MOST_BANDS)
    )
    series = [Series("Size", "bars", list(bands), list(bands.values()))] if bands else []
    return Chart(
        id="bands",
        title="Largest bands",
        note="At the heap's peak.",
        kind="categories",
        unit="bytes",
        series=series,
    )


def _sparks(timeline: Timeline) -> Chart:
    return Chart(
        id="sparks",
        title="Spark outcomes",
        note="A spark is a chance to work in parallel. Only converted sparks did; the others were overhead.",
        unit="count",
        series=[
            series
            for outcome, name in _OUTCOMES.items()
            for series in drawn(name, "bars", timeline.totals(timeline.cells(f"SparkStat.{outcome}")))
            if outcome == "converted" or any(series.y)
        ],
        evidence_for=("SparkWaste",),
    )


def _census(timeline: Timeline) -> Chart:
    return Chart(
        id="census",
        title="Heap census",
        note="What the live heap consists of. A band that keeps widening is the leak.",
        unit="bytes",
        series=_stacked(timeline.samples(CENSUS, "band")),
        evidence_for=("HeapLeak", "HeapNearlyFull"),
    )


def _stacked(samples: Mapping[int, Mapping[str, int]]) -> list[Series]:
    """A sample is whole, so a name that it lacks held nothing."""
    totals: Counter[str] = Counter()
    for sample in samples.values():
        totals.update(sample)
    names = [name for name, _ in totals.most_common(_MOST_BANDS)]
    series = [
        Series(name, "stack", list(samples), [sample.get(name, 0) for sample in samples.values()])
        for name in names
    ]
    if len(totals) > len(names):
        rest = [
            sum(size for name, size in sample.items() if name not in names) for sample in samples.values()
        ]
        series.append(Series(f"{len(totals) - len(names)} others", "stack", list(samples), rest))
    return series


def _by_allocator(timeline: Timeline, metric: str) -> dict[int, dict[str, int]]:
    """A trace reports one instance at a time, so each stands as it was last seen."""
    traced = timeline.cells_by(
        metric, lambda labels: (labels.get("allocator"), labels.get("lone_instance"), labels.get("kind"))
    )
    if all(instance is None for _, instance, _ in traced):
        return timeline.samples(metric, "allocator")
    totals: Counter[str] = Counter()
    held: Counter[object] = Counter()
    samples = {}
    readings = ((cell, key) for key, cells in traced.items() for cell in cells)
    for cell, key in sorted(readings, key=lambda reading: reading[0].step):
        totals[key[0] or "other"] += cell.last - held[key]
        held[key] = cell.last
        samples[cell.step] = dict(totals)
    return samples


def _carriers(timeline: Timeline) -> Iterator[Chart]:
    held, used = (_by_allocator(timeline, f"CarrierStat.{name}_bytes") for name in ("carrier", "block"))
    unused = {
        time_ns: {
            name: max(size - used[time_ns][name], 0) for name, size in sample.items() if name in used[time_ns]
        }
        for time_ns, sample in held.items()
        if time_ns in used
    }
    if not unused:
        return
    latest_ns = max(unused)
    names = sorted(unused[latest_ns], key=lambda name: -held[latest_ns][name])[:_MOST_BARS]
    yield Chart(
        id="carriers",
        title="Carrier space by allocator",
        note="Carriers are the areas that an allocator has taken from the system. Unused space in them "
        "cannot be given back while any block is left.",
        kind="categories",
        unit="bytes",
        series=[
            Series(title, "bars", names, [sizes[latest_ns][name] for name in names])
            for title, sizes in (("Used", used), ("Unused", unused))
        ],
        evidence_for=("CarrierFragmentation",),
    )
    if len(unused) > 1:
        yield Chart(
            id="unused",
            title="Unused carrier space",
            note="Space that stays unused long after a burst is fragmentation.",
            unit="bytes",
            series=[
                series
                for name in names[:_MOST_BANDS]
                for series in drawn(
                    name, "line", {at: sizes[name] for at, sizes in unused.items() if name in sizes}
                )
            ],
            evidence_for=("CarrierFragmentation",),
        )


def _methods(timeline: Timeline) -> Chart:
    own, whole = (timeline.samples(f"MethodStat.{name}_ns", "method") for name in ("exclusive", "inclusive"))
    own_ns, whole_ns = (samples[max(samples)] if samples else {} for samples in (own, whole))
    # The remainder is no method, and its inclusive time counts nested calls many times.
    names = [name for name, _ in Counter(own_ns).most_common() if name != OTHER][:_MOST_BARS]
    called_ns = [max(whole_ns.get(name, 0) - own_ns[name], 0) for name in names]
    return Chart(
        id="methods",
        title="Top methods",
        note=_trace_note(timeline),
        kind="categories",
        unit="ns",
        series=[
            Series("In the method", "bars", names, [own_ns[name] for name in names]),
            Series("In what it called", "faint_bars", names, called_ns),
        ]
        if names
        else [],
    )


def _trace_note(timeline: Timeline) -> str:
    traces = timeline.cells_by(
        "MethodTrace.records", lambda labels: (labels.get("timed_by"), labels.get("overflowed"))
    )
    timed_by, overflowed = max(
        traces, key=lambda kind: max(cell.last_time_ns for cell in traces[kind]), default=(None, None)
    )
    note = "From the latest trace" + (f", on the {timed_by} clock." if timed_by else ".")
    if (overhead_ns := timeline.latest("MethodTrace.clock_overhead_ns")) is not None:
        note += f" Tracing adds {duration(overhead_ns)} to each entry and exit."
    return note + (" Its buffer overflowed, so its later calls are missing." if overflowed else "")
