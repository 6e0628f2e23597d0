"""Judges finished runs, each as a whole."""

from collections.abc import Iterator
from dataclasses import replace

from heapwatch_alerts.conditions import IS_LIVE
from heapwatch_alerts.model import NotEvaluated, Review, rank
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.rules.rule import Run
from heapwatch_alerts.scope import Scope, total
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import FLOORS


def review_runs(query: Query, rulebook: Rulebook | None = None) -> dict[int, Review]:
    """A review of every process in the history. Rules for other runtimes are not mentioned."""
    rulebook, scope = rulebook or Rulebook(), Scope(query)
    runs = list(_runs(scope))
    reviews = {process_id: Review() for process_id, _, _ in runs}
    for name in rulebook.rules:
        lacking: dict[int, str] = {}
        services = set()
        for process_id, service, run in runs:
            rule = rulebook.rule_for(name, service)
            if rule.enabled and rule.judges_data and run.runtime in (rule.runtimes or [run.runtime]):
                if reason := rule.lacks(run):
                    lacking[process_id] = reason
                if not reason or rule.has_fallback:
                    services.add(service)
        for finding in rulebook.evaluate(name, replace(scope, services=sorted(services))) if services else []:
            if finding.process_id in reviews:
                reviews[finding.process_id].findings.append(finding)
                lacking.pop(finding.process_id, None)
        for process_id, reason in lacking.items():
            reviews[process_id].not_evaluated.append(NotEvaluated(name, reason))
    for review in reviews.values():
        review.findings.sort(key=lambda finding: -rank(finding.severity))
    return reviews


def _runs(scope: Scope) -> Iterator[tuple[int, str, Run]]:
    for row in scope.select(
        f"""SELECT *, count(*) OVER service AS peers, count(DISTINCT nullif(version, '')) OVER service
            AS versions
        FROM judged LEFT JOIN (
            SELECT process_id, list(metric) AS metrics, list(samples) AS samples, sum(live) AS live_floors
            FROM (
                SELECT process_id, metric, sum(count) AS samples, sum({total(FLOORS, IS_LIVE, "count")})
                    AS live
                FROM windows JOIN judged USING (process_id) GROUP BY ALL
            ) GROUP BY ALL
        ) USING (process_id) WINDOW service AS (PARTITION BY service)"""
    ):
        samples = dict(zip(row["metrics"] or [], row["samples"] or [], strict=True))
        span_ns = row["to_ns"] - row["first_seen_ns"]
        counts = row["live_floors"] or 0, row["peers"], row["versions"]
        yield row["process_id"], row["service"], Run(row["runtime"], row["timed"], span_ns, samples, *counts)
