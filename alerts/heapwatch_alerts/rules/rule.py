"""The contract of a rule. Its fields are its settings, which a rules file may change."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from heapwatch_alerts.model import Evidence, Finding, Severity
from heapwatch_alerts.scope import Row, Scope
from heapwatch_alerts.wording import moment

MEBIBYTE = 2**20
NO_CLOCK = "the input has no times: log with a time or uptime decorator"


class Run(NamedTuple):
    """What a finished run has to be judged on."""

    runtime: str
    timed: bool
    span_ns: int
    # How many values each metric has.
    samples: Mapping[str, int]
    live_floors: int
    # The processes of its service and their versions, its own included.
    peers: int
    versions: int

    def has(self, *metrics: str) -> bool:
        return any(metric in self.samples for metric in metrics)


@dataclass(frozen=True, kw_only=True)
class Rule:
    # The runtimes that it applies to; None for all.
    runtimes: ClassVar[tuple[str, ...] | None] = None
    # The least time between evaluations. Rules that wait longer run apart, and never delay the quick ones.
    every_seconds: ClassVar[float] = 15
    # Whether the fault shows in the data, so that the data's own history can meet the hold time.
    judges_data: ClassVar[bool] = True
    outlives_process: ClassVar[bool] = False
    # Whether it may still find something in a run that lacks what it needs.
    has_fallback: ClassVar[bool] = False

    enabled: bool = True
    # Replaces the severity that the rule would choose.
    severity: Severity | None = None
    # How long the fault must last before the alert fires, and be gone before it resolves.
    hold_seconds: float = 0
    keep_seconds: float = 120

    @property
    def name(self) -> str:
        return type(self).__name__

    def evaluate(self, scope: Scope) -> Iterable[Finding]:
        """At most one finding a process. It may block on the scope's query."""
        raise NotImplementedError

    def lacks(self, run: Run) -> str | None:
        """Why a finished run cannot be judged, or None if it can."""
        raise NotImplementedError

    def finding(
        self, row: Row, severity: Severity, summary: str, evidence: Evidence, advice: str, weight: float
    ) -> Finding:
        """`row` has the service and, unless the finding is about all of it, the process id."""
        tidy = {key: _tidy(key, value) for key, value in evidence.items()}
        if isinstance(time_ns := tidy.pop("time_ns", None), int) and row.get("timed", True):
            tidy["time"] = moment(time_ns)
        return Finding(
            self.name, severity, summary, tidy, advice, row.get("process_id"), row["service"], float(weight)
        )


def _tidy(key: str, value: int | float | str | None) -> int | float | str | None:
    if not isinstance(value, float):
        return value
    return round(value) if key.endswith(("_bytes", "_ns")) or value.is_integer() else float(f"{value:.4g}")
