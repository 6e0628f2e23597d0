"""What stopped a process, by kind and cause."""

import json
from collections import defaultdict
from dataclasses import dataclass

from heapwatch.figures.selection import Selection
from heapwatch.figures.totals import Pauses, pauses_of
from heapwatch_core.aggregates.merge import Query, merge_sql
from heapwatch_core.aggregates.metric_names import PAUSES, STALLS


@dataclass(frozen=True, kw_only=True)
class Cause(Pauses):
    name: str
    is_stall: bool
    """A stall is stopped time that is not a collection. It is in none of the pause figures."""


def cause_name(labels: dict[str, object]) -> str:
    """Such as "young: G1 Evacuation Pause (evacuation failure)"."""
    name = ": ".join(str(labels[label]) for label in ("kind", "cause") if label in labels) or "other"
    if "generation" in labels and "cause" not in labels:
        name += f": generation {labels['generation']}"
    return f"{name} ({labels['failure']} failure)" if "failure" in labels else name


def causes_by_process(query: Query, rows: Selection) -> dict[int, list[Cause]]:
    """Each process's costliest cause is first."""
    rows = rows.metrics(PAUSES, STALLS)
    # One cause may be reported at several resolutions.
    by_cause = f"""(SELECT * REPLACE (json_merge_patch(labels, '{{"resolution_ns":null}}') AS labels)
        FROM {rows.sql})"""
    merged = merge_sql(by_cause, ["process_id", "metric", "labels"])
    found: dict[int, list[Cause]] = defaultdict(list)
    for row in query(f"FROM ({merged}) ORDER BY metric, sum DESC, labels", **rows.parameters):
        name = cause_name(json.loads(row["labels"]))
        found[row["process_id"]].append(
            Cause(**vars(pauses_of(row)), name=name, is_stall=row["metric"] == STALLS)
        )
    return found
