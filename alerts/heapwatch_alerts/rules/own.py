"""A user's own rule: one statistic of one metric against a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from string import Template
from typing import Literal

from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Row, Scope, label, nanoseconds
from heapwatch_alerts.wording import duration, size
from heapwatch_core.aggregates.histogram import quantile
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import SECOND_NS

Statistic = Literal["count", "sum", "rate", "mean", "min", "max", "last", "p50", "p90", "p95", "p99"]


@dataclass(frozen=True, kw_only=True)
class OwnRule(Rule):
    """The rules file's reader has checked the metric and the label names against the schemas."""

    every_seconds = 10

    title: str
    metric: str
    statistic: Statistic
    where: dict[str, str | int | bool] = field(default_factory=dict)
    above: float | None = None
    below: float | None = None
    window_seconds: float = 300
    least_samples: int = 1
    summary: str = ""
    advice: str = ""

    @property
    def name(self) -> str:
        return self.title

    def lacks(self, run: Run) -> str | None:
        return None if run.has(self.metric) else f"{self.metric} was not reported"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        window_ns = nanoseconds(self.window_seconds)
        wanted = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in self.where.items()
        }
        conditions = "".join(f" AND {label(name)} = $where_{name}" for name in wanted)
        # A finished run is cut into windows from its end backwards. Live, there is one.
        source = f"""(SELECT *, (to_ns - last_time_ns) // {window_ns} AS turn,
                least({window_ns}, to_ns - first_seen_ns) AS span_ns
            FROM {scope.rows([self.metric], self.window_seconds)} WHERE true{conditions})"""
        merged = merge_sql(source, ["process_id", "service", "turn", "span_ns"])
        worst: dict[int, Finding] = {}
        for row in scope.select(
            f"FROM ({merged}) WHERE count >= {self.least_samples}",
            **{f"where_{name}": value for name, value in wanted.items()},
        ):
            finding = self._judge(row)
            if finding and finding.weight >= worst.get(row["process_id"], finding).weight:
                worst[row["process_id"]] = finding
        return iter(worst.values())

    def _value(self, row: Row) -> float | None:
        if self.statistic == "rate":
            return row["sum"] * SECOND_NS / row["span_ns"] if row["span_ns"] else None
        if self.statistic == "mean":
            return float(row["sum"] / row["count"])
        if self.statistic.startswith("p"):
            share = int(self.statistic[1:]) / 100
            return quantile(row["buckets"], row["bucket_counts"], share, row["min"], row["max"])
        return float(row[self.statistic])

    def _judge(self, row: Row) -> Finding | None:
        value = self._value(row)
        if value is None:
            return None
        if self.above is not None and value > self.above:
            side, threshold = "above", self.above
        elif self.below is not None and value < self.below:
            side, threshold = "below", self.below
        else:
            return None
        words = {"value": self._say(value), "threshold": self._say(threshold), "service": row["service"]}
        usual = f"The {self.statistic} of {self.metric} is $value, which is {side} $threshold."
        evidence = {"value": value, "threshold": threshold, "samples": row["count"]}
        summary = Template(self.summary or usual).safe_substitute(words)
        return self.finding(row, "warning", summary, evidence, self.advice, abs(value - threshold))

    def _say(self, value: float) -> str:
        unit = "" if self.statistic == "count" else self.metric.rpartition("_")[2]
        words = {"ns": duration, "bytes": size}.get(unit, "{:,.6g}".format)(value)
        return words + "/s" if self.statistic == "rate" else words
