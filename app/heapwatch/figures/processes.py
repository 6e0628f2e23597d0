"""Processes with their figures."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from heapwatch.figures.selection import Selection, Span, process_rows
from heapwatch.figures.shape import Shape
from heapwatch.figures.totals import Figures, Row, figures_by
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import TOTAL_COLLECTIONS, TOTAL_TIME
from heapwatch_core.ids import format_process_id
from heapwatch_producers.reading.timeline import CLOCK_LABEL
from heapwatch_schemas.catalog import event_schemas
from heapwatch_schemas.envelope import BIASED_LABEL, PIPELINE, SYNTHETIC_LABEL

FLEET = Selection("processes").where(f"id != {PIPELINE.id}")


@dataclass(frozen=True, kw_only=True)
class Process(Shape):
    id: str
    """16 hexadecimal digits."""
    runtime: str
    service: str
    version: str
    host: str
    labels: dict[str, str]
    first_seen_ns: int
    last_seen_ns: int
    clock: str
    """What its times count: wall, or in a finished run also uptime, mutator or none."""
    biased: bool
    """Its runtime reports only some collections, so counts are too low and percentiles too high."""
    synthetic: bool
    """Its data was generated, not recorded from a real runtime."""
    future_dated: bool
    """Some events in the range were dated in the future. They stand at their arrival, and in no service."""


@dataclass(frozen=True, kw_only=True)
class ProcessSummary(Figures, Process):
    counters: dict[str, int]
    """The sum of each counter that was reported, such as AllocStat.allocated_bytes."""
    runtime_version: str | None = None
    collector: str | None = None
    exit_reason: str | None = None


def described(query: Query, span: Span, processes: Sequence[Row]) -> list[Process]:
    future_ids = process_rows(span, processes).where("future").process_ids(query)
    stored = ("runtime", "service", "version", "host", "labels", "first_seen_ns", "last_seen_ns")
    return [
        Process(
            **{column: row[column] for column in stored},
            id=format_process_id(row["id"]),
            clock=row["labels"].get(CLOCK_LABEL, "wall"),
            biased=BIASED_LABEL in row["labels"],
            synthetic=SYNTHETIC_LABEL in row["labels"],
            future_dated=row["id"] in future_ids,
        )
        for row in processes
    ]


def process_figures(query: Query, span: Span, processes: Sequence[Row]) -> list[Figures]:
    chosen = FLEET.among_ids("id", processes)
    figures = figures_by(query, process_rows(span, processes), "process_id", chosen, span)
    return [figures.get(row["id"], Figures()) for row in processes]


def process_summaries(query: Query, span: Span, processes: Sequence[Row]) -> list[ProcessSummary]:
    counters, facts = _counters(query, span, processes), _facts(query, processes)
    return [
        ProcessSummary(**vars(process), **vars(figures), counters=counters[row["id"]], **facts[row["id"]])
        for row, process, figures in zip(
            processes, described(query, span, processes), process_figures(query, span, processes), strict=True
        )
    ]


def listed_processes(query: Query, chosen: Selection, limit: int | None = None, offset: int = 0) -> list[Row]:
    page = f"LIMIT {'NULL' if limit is None else limit} OFFSET {offset:d}"
    return chosen.select(query, f"FROM chosen ORDER BY service, first_seen_ns, id {page}")


def matching(processes: Selection, search: str | None) -> Selection:
    """Those with the text in their service, version, host, id or a label, whatever its case."""
    if not search:
        return processes
    fields = "service, version, host, printf('%016x', id), array_to_string(map_values(labels), chr(10))"
    return processes.where(f"contains(lower(concat_ws(chr(10), {fields})), lower($search))", search=search)


def _counters(query: Query, span: Span, processes: Sequence[Row]) -> dict[int, dict[str, int]]:
    metrics = [
        f"{event}.{field['name']}"
        for event in ("AllocStat", "SparkStat")
        for field in event_schemas()[event]["fields"]
        if field.get("fold") == "summary" and field["name"] != "remaining"
    ]
    rows = process_rows(span, processes).metrics(*metrics, TOTAL_COLLECTIONS, TOTAL_TIME)
    counters: dict[int, dict[str, int]] = defaultdict(dict)
    sums = "SELECT process_id, metric, sum(sum) AS total FROM chosen GROUP BY ALL ORDER BY ALL"
    for row in rows.select(query, sums):
        counters[row["process_id"]][row["metric"]] = row["total"]
    return counters


def _facts(query: Query, processes: Sequence[Row]) -> dict[int, dict[str, Any]]:
    """What is said once in a run, and so is looked for outside the span too."""
    names = {"runtime_version": "runtime_version", "collector": "collector", "reason": "exit_reason"}
    rows = process_rows(Span(), processes).metrics("ProcessInfo.events", "ProcessExit.events")
    facts: dict[int, dict[str, Any]] = defaultdict(dict)
    in_order = "SELECT process_id, labels FROM chosen GROUP BY ALL ORDER BY max(last_time_ns), labels"
    for row in rows.select(query, in_order):
        labels = json.loads(row["labels"])
        facts[row["process_id"]] |= {names[label]: labels[label] for label in names.keys() & labels.keys()}
    return facts
