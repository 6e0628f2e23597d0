"""One process against its peers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from heapwatch_alerts.measures import MEASURES, METRICS, exceeds, measures_sql, usual_values
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import NO_CLOCK, Rule, Run
from heapwatch_alerts.scope import Row, Scope, nanoseconds
from heapwatch_core.clock import SECOND_NS


@dataclass(frozen=True, kw_only=True)
class FleetOutlier(Rule):
    every_seconds = 60

    factor: float = 2.5
    least_processes: int = 4
    least_samples: int = 5
    window_seconds: float = 600
    hold_seconds: float = 120
    keep_seconds: float = 300

    def lacks(self, run: Run) -> str | None:
        if run.peers < self.least_processes:
            return f"it needs {self.least_processes} processes of one service"
        return None if run.timed else NO_CLOCK

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        rows = scope.select(
            f"""SELECT process_id, service, version, runtime, {measures_sql(self.least_samples)}
            FROM (SELECT *, least({nanoseconds(self.window_seconds)}, (to_ns - first_seen_ns) // 2) AS span_ns
                FROM {scope.closing_rows(METRICS, self.window_seconds)})
            WHERE timed AND span_ns >= {5 * SECOND_NS} GROUP BY process_id, service, version, runtime"""
        )
        groups: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        for row in rows:
            groups[row["service"], row["version"], row["runtime"]].append(row)
        for peers in groups.values():
            found = {
                finding.process_id: finding
                for name in reversed(MEASURES)
                for finding in self._odd(peers, name)
            }
            yield from found.values()

    def _odd(self, peers: list[Row], name: str) -> Iterator[Finding]:
        values = usual_values(peers, name)
        if len(values) < max(self.least_processes, 2):
            return
        usual, measure = median(values), MEASURES[name]
        spread = median(abs(value - usual) for value in values)
        for row in peers:
            value = row[name]
            # Among peers that differ widely anyway, a high one is not odd.
            if value is not None and exceeds(value, usual, self.factor, name) and value > usual + 8 * spread:
                yield self.finding(
                    row,
                    "warning",
                    f"Its {measure.words} is {measure.say(value)}, against a median of {measure.say(usual)} "
                    f"among the service's {len(values)} processes.",
                    {"measure": name, name: value, f"median_{name}": usual, "processes": len(values)},
                    "Compare its flags, its host and its share of the traffic with a peer's. Take it out of "
                    "rotation and keep it for a heap dump, if they are alike.",
                    value / (usual or 1),
                )
