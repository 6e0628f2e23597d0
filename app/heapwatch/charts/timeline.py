"""Stored series, cut into steps for drawing."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from heapwatch.charts.model import Series, Style
from heapwatch.charts.steps import Steps
from heapwatch.figures.selection import Selection
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.clock import SECOND_NS

_MOST_STEPS = 400
# A silence this many times the spacing round it is drawn as a gap.
_GAP_SPACINGS = 10

type Labels = dict[str, Any]
type Points = Mapping[int, float]


class Cell(NamedTuple):
    """One series in one step."""

    step: int
    values: int
    sum: int
    min: int
    max: int
    last: int
    last_time_ns: int
    last_id: int


class Timeline:
    """The series of one process."""

    def __init__(self, query: Query, rows: Selection) -> None:
        self.steps = Steps.over(query, rows, _MOST_STEPS)
        self._series: dict[str, list[tuple[Labels, list[Cell]]]] = defaultdict(list)
        for row in rows.select(
            query,
            f"""SELECT metric, labels,
                list((step, n, sum, min, max, latest.value, latest.time, latest.id)) AS cells
            FROM (
                SELECT metric, labels, {self.steps.sql} AS step, sum(count) AS n, sum(sum) AS sum,
                    min(min) AS min, max(max) AS max,
                    max({{'time': last_time_ns, 'id': last_id, 'value': last}}) AS latest
                FROM chosen GROUP BY ALL
            )
            GROUP BY ALL ORDER BY metric, labels""",
        ):
            self._series[row["metric"]].append(
                (json.loads(row["labels"]), list(map(Cell._make, row["cells"])))
            )

    def cells(self, metric: str, **wanted: object) -> list[Cell]:
        return [
            cell
            for labels, cells in self._series[metric]
            if wanted.items() <= labels.items()
            for cell in cells
        ]

    def cells_by(self, metric: str, name: Callable[[Labels], Any], **wanted: object) -> dict[Any, list[Cell]]:
        grouped: dict[Any, list[Cell]] = defaultdict(list)
        for labels, cells in self._series[metric]:
            if wanted.items() <= labels.items():
                grouped[name(labels)] += cells
        return dict(grouped)

    def totals(self, cells: Iterable[Cell], field: str = "sum") -> dict[int, int]:
        """One field of the cells, added up over even steps."""
        totals: dict[int, int] = defaultdict(int)
        for cell in cells:
            totals[self.steps.evened(cell.step)] += getattr(cell, field)
        return dict(totals)

    def latest(self, *metrics: str) -> int | None:
        cells = [cell for metric in metrics for cell in self.cells(metric)]
        return max(cells, key=lambda cell: cell.last_time_ns).last if cells else None

    def samples(self, metric: str, label: str) -> dict[int, dict[str, int]]:
        """The latest whole sample of each step, by its time. What an earlier sample held is not mixed in."""
        by_label = self.cells_by(metric, lambda labels: str(labels.get(label, "other")))
        latest: dict[int, tuple[int, int]] = {}
        for cell in self.cells(metric):
            stamp = cell.last_time_ns, cell.last_id
            latest[cell.step] = max(latest.get(cell.step, stamp), stamp)
        samples: dict[int, dict[str, int]] = {
            time_ns: defaultdict(int) for time_ns, _ in sorted(latest.values())
        }
        for name, cells in by_label.items():
            for cell in cells:
                if latest[cell.step] == (cell.last_time_ns, cell.last_id):
                    samples[cell.last_time_ns][name] += cell.last
        return samples


def by_step(cells: Iterable[Cell]) -> dict[int, list[Cell]]:
    grouped: dict[int, list[Cell]] = defaultdict(list)
    for cell in sorted(cells):
        grouped[cell.step].append(cell)
    return grouped


def levels(cells: Iterable[Cell], extreme: Callable[[Iterable[int]], int]) -> dict[int, int]:
    """The least or greatest value of each step, at the time of the step's last reading."""
    return {
        max(cell.last_time_ns for cell in found): extreme(
            value for cell in found for value in (cell.min, cell.max)
        )
        for found in by_step(cells).values()
    }


def rates(cells: Iterable[Cell]) -> dict[int, float]:
    """Increments per second, each over the time since the report before it. The first has no rate."""
    reports = [
        (max(cell.last_time_ns for cell in found), sum(cell.sum for cell in found))
        for found in by_step(cells).values()
    ]
    return {
        time_ns: total * SECOND_NS / (time_ns - before_ns)
        for (before_ns, _), (time_ns, total) in pairwise(reports)
        if time_ns > before_ns
    }


def drawn(name: str, style: Style, points: Points) -> list[Series]:
    """A series, or none if there are no points. A line is broken where the data stopped."""
    times = sorted(points)
    if style in ("line", "faint"):
        spacings = [later - earlier for earlier, later in pairwise(times)]
        gaps = [
            times[at] + spacing // 2
            for at, spacing in enumerate(spacings)
            if spacing > _GAP_SPACINGS * median(spacings[max(at - 5, 0) : at + 6])
        ]
        times = sorted(times + gaps)
    return [Series(name, style, times, [points.get(time_ns) for time_ns in times])] if times else []
