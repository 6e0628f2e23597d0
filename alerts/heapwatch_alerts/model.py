"""What the rules produce."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from heapwatch_core.ids import format_process_id

Severity = Literal["info", "warning", "critical"]
State = Literal["pending", "firing", "resolved"]
type Evidence = dict[str, int | float | str | None]


def rank(severity: Severity) -> int:
    """Greater is worse."""
    return get_args(Severity).index(severity)


@dataclass(frozen=True)
class Finding:
    """One rule's verdict on one process, or with no process on a whole service.

    Evidence keys end in their unit. `weight` orders the findings of one rule: greater is worse.
    """

    rule: str
    severity: Severity
    summary: str
    evidence: Evidence
    advice: str
    process_id: int | None
    service: str = ""
    weight: float = 0.0

    def as_json(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("rule", "severity", "summary", "evidence", "advice")}
        return shown | {"process": None if self.process_id is None else format_process_id(self.process_id)}


@dataclass(frozen=True)
class NotEvaluated:
    rule: str
    reason: str


@dataclass
class Review:
    """What the rules make of one finished run. The worst finding is first."""

    findings: list[Finding] = field(default_factory=list)
    not_evaluated: list[NotEvaluated] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.as_json() for finding in self.findings],
            "not_evaluated": [asdict(each) for each in self.not_evaluated],
        }


@dataclass(frozen=True)
class Alert:
    """One rule's findings across one service, the worst first. `processes` counts them all."""

    id: str
    rule: str
    severity: Severity
    state: State
    service: str
    labels: dict[str, str]
    summary: str
    findings: list[Finding]
    since_ns: int
    resolved_ns: int | None
    url: str
    processes: int = 1

    def as_json(self) -> dict[str, Any]:
        worst = self.findings[0]
        return vars(self) | {
            "evidence": worst.evidence,
            "advice": worst.advice,
            "findings": [finding.as_json() for finding in self.findings],
        }
