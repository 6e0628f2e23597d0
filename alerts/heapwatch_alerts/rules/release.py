"""One release against the one before."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from heapwatch_alerts.measures import MEASURES, METRICS, exceeds, measures_sql, usual_values
from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import NO_CLOCK, Rule, Run
from heapwatch_alerts.scope import Row, Scope, nanoseconds
from heapwatch_alerts.series import DAY_SECONDS, HOUR_SECONDS
from heapwatch_core.clock import SECOND_NS

# More processes of a version add cost, and no certainty.
_MOST_COMPARED = 20


class _Span(NamedTuple):
    part: str
    process_id: int
    first_ns: int
    last_ns: int


class _Release(NamedTuple):
    """The processes of a service's newest version and of the one before, and an age that both reached."""

    new: list[Row]
    old: list[Row]
    age_ns: int

    def spans(self) -> Iterator[_Span]:
        for part, processes in {"after": self.new, "before": self.old}.items():
            for row in processes:
                start_ns = row["first_seen_ns"]
                end_ns = min(start_ns + self.age_ns, row["to_ns"])
                if end_ns - start_ns >= 0.8 * self.age_ns:
                    # The first third of that age is warm-up.
                    yield _Span(part, row["process_id"], start_ns + self.age_ns // 3, end_ns)
        # Traffic may have changed since the old version was that young, so its latest hours must agree.
        for row in self.old:
            start_ns = max(row["to_ns"] - self.age_ns, row["first_seen_ns"])
            yield _Span("lately", row["process_id"], start_ns, row["to_ns"])


@dataclass(frozen=True, kw_only=True)
class ReleaseRegression(Rule):
    every_seconds = 60

    factor: float = 1.5
    least_samples: int = 10
    # A release is judged for this long after it first ran, on at most so much of each process's life.
    window_seconds: float = DAY_SECONDS
    compared_seconds: float = 4 * HOUR_SECONDS
    hold_seconds: float = 120
    keep_seconds: float = 600

    def lacks(self, run: Run) -> str | None:
        if run.versions < 2:
            return "it needs two versions of one service"
        return None if run.timed else NO_CLOCK

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        past = scope.reaching(2 * self.window_seconds)
        is_new = "true"
        if scope.now_ns is not None:
            is_new = f"""released_ns > {scope.now_ns - nanoseconds(self.window_seconds)}
                AND seen_ns > {scope.now_ns - scope.fresh_ns}"""
        processes = past.select(
            f"""WITH versions AS (
                SELECT service, version, min(first_seen_ns) AS released_ns, max(to_ns) AS seen_ns,
                    row_number() OVER (PARTITION BY service ORDER BY released_ns DESC, version DESC) AS turn
                FROM judged WHERE version != '' AND timed GROUP BY service, version
            )
            SELECT judged.*, turn = 1 AS is_new FROM judged JOIN versions USING (service, version)
            WHERE turn <= 2 AND service IN (SELECT service FROM versions WHERE turn = 1 AND {is_new})
                AND service IN (SELECT service FROM versions WHERE turn = 2)
            QUALIFY row_number() OVER (
                PARTITION BY service, version ORDER BY to_ns - first_seen_ns DESC,
                    process_id) <= {_MOST_COMPARED}"""
        )
        services: dict[str, list[Row]] = defaultdict(list)
        for row in processes:
            services[row["service"]].append(row)
        releases = [release for release in map(self._release, services.values()) if release]
        measured: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in self._over(scope, [span for release in releases for span in release.spans()]):
            measured[row["service"], row["part"]].append(row)
        for release in releases:
            parts = (measured[release.new[0]["service"], part] for part in ("after", "before", "lately"))
            yield from self._compare(release, *parts)

    def _release(self, processes: list[Row]) -> _Release | None:
        new, old = ([row for row in processes if row["is_new"] == is_new] for is_new in (True, False))
        oldest_ns = (max(row["to_ns"] - row["first_seen_ns"] for row in rows) for rows in (new, old))
        age_ns = min(*oldest_ns, nanoseconds(self.compared_seconds))
        return _Release(new, old, age_ns) if age_ns >= 10 * SECOND_NS else None

    def _compare(
        self, release: _Release, after: list[Row], before: list[Row], lately: list[Row]
    ) -> Iterator[Finding]:
        new, old, age_ns = release
        for name, measure in MEASURES.items():
            values, usual = [row[name] for row in after if row[name] is not None], usual_values(before, name)
            if not values or not usual:
                continue
            value, was = median(values), median(usual)
            bar = max(was, median(usual_values(lately, name) or [0]) if name != "floor_bytes" else 0)
            if exceeds(value, bar, self.factor, name) and value > max(usual):
                versions = {"version": new[0]["version"], "previous_version": old[0]["version"]}
                yield self.finding(
                    new[0],
                    "warning",
                    f"The {measure.words} of version {versions['version']} is {measure.say(value)}, against "
                    f"{measure.say(was)} for {versions['previous_version']} at the same age.",
                    versions | {"measure": name, name: value, f"previous_{name}": was, "age_ns": age_ns},
                    "Halt the rollout, and compare the two versions' flags and allocation profiles.",
                    value / (was or 1),
                )
                return

    def _over(self, scope: Scope, spans: list[_Span]) -> list[Row]:
        """The measures of each span, in one query for the whole fleet."""
        if not (spans := [span for span in spans if span.last_ns > span.first_ns]):
            return []
        columns = ", ".join(
            f"unnest({list(column)}) AS {name}"
            for name, column in zip(_Span._fields, zip(*spans, strict=True), strict=True)
        )
        return scope.query(
            f"""SELECT process_id, service, part, {measures_sql(self.least_samples)} FROM (
                SELECT windows.* REPLACE (processes.service AS service), part, runtime,
                    last_ns - first_ns AS span_ns
                FROM windows JOIN (SELECT {columns}) spans USING (process_id)
                JOIN processes ON id = process_id
                WHERE metric IN {tuple(METRICS)} AND NOT future
                    AND last_time_ns > {min(span.first_ns for span in spans)}
                    AND last_time_ns <= {max(span.last_ns for span in spans)}
                    AND last_time_ns > first_ns AND last_time_ns <= last_ns
            ) GROUP BY process_id, service, part
            HAVING max(width_ns) <= any_value(span_ns) / 3"""
        )
