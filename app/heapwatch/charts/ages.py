"""How long a JVM's young objects live."""

from collections import Counter
from collections.abc import Iterator

from heapwatch.charts.model import Chart, Series
from heapwatch.charts.timeline import Cell, Timeline

_SIZE = "TenuringDistribution.size_bytes"
_PREVIOUS_SIZE = "TenuringDistribution.previous_size_bytes"
METRICS = (_SIZE, _PREVIOUS_SIZE)
# HotSpot keeps an object's age in four bits.
_OLDEST = 15


def age_charts(timeline: Timeline) -> Iterator[Chart]:
    by_age = {age: cells for age, cells in timeline.cells_by(_SIZE, _age).items() if 0 < age <= _OLDEST}
    sizes = {age: timeline.totals(by_age.get(age, ())) for age in range(1, _OLDEST + 1)} if by_age else {}
    # An empty age is left out of a table, so each age's mean is over all the tables of its step.
    tables: Counter[int] = Counter()
    for cells in by_age.values():
        tables |= Counter(timeline.totals(cells, "values"))
    times = list(timeline.steps.even_middles_ns)
    yield Chart(
        id="ages",
        title="Age table",
        note="Bytes in survivor space, by the collections that they have survived. If only the bottom rows "
        "are filled, and heavily, objects are pushed to the old generation before they can die.",
        kind="heatmap",
        unit="bytes",
        series=[
            Series(
                f"age {age}", "points", times, [row[at] / tables[at] if at in row else None for at in times]
            )
            for age, row in sizes.items()
        ],
        evidence_for=("PrematurePromotion",),
    )
    yield _survival_chart(timeline)


def _survival_chart(timeline: Timeline) -> Chart:
    now, before = (timeline.cells_by(metric, _age, paired=True) for metric in METRICS)
    surviving = [1.0]
    while (age := len(surviving) + 1) in now and _total(before.get(age, [])):
        surviving.append(surviving[-1] * _total(now[age]) / _total(before[age]))
    ages = [f"age {age}" for age in range(1, len(surviving) + 1)]
    return Chart(
        id="survival",
        title="Survival curve",
        note="Of the bytes that survive one collection, the share still alive at each later age. Where it "
        "levels off, the rest is long-lived. If it ends while still falling, objects are promoted too early.",
        kind="curve",
        unit="share",
        series=[Series("Still alive", "line", ages, surviving)] if len(ages) > 1 else [],
        evidence_for=("PrematurePromotion",),
    )


def _age(labels: dict[str, int]) -> int:
    return labels.get("age", 0)


def _total(cells: list[Cell]) -> int:
    return sum(cell.sum for cell in cells)
