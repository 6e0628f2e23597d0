"""What a chart consists of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from heapwatch.figures.shape import Shape

Unit = Literal["bytes", "bytes_per_second", "ns", "share", "count"]
Style = Literal["line", "faint", "dashed", "points", "stack", "bars", "faint_bars"]


@dataclass(frozen=True)
class Series(Shape):
    name: str
    style: Style
    x: Sequence[int | str]
    """Times in nanoseconds on the process's clock, or the names of categories."""
    y: Sequence[float | None]
    """Null where nothing was reported."""


@dataclass(frozen=True, kw_only=True)
class Chart(Shape):
    id: str
    title: str
    note: str
    """How to read it."""
    unit: Unit
    series: list[Series]
    kind: Literal["time", "heatmap", "categories", "curve"] = "time"
    """In a heatmap, each series is one row of cells over time."""
    limits: dict[str, int] = field(default_factory=dict)
    """Levels that the values must stay under."""
    evidence_for: Sequence[str] = ()
    """The rules whose findings it shows."""
