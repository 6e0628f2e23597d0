"""What the rules produce."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["info", "warning", "critical"]


@dataclass(frozen=True)
class Finding:
    """One rule's verdict on one process. Evidence keys end in their unit."""

    rule: str
    severity: Severity
    summary: str
    evidence: dict[str, int | float | str | None]
    advice: str
    process_id: int | None


@dataclass(frozen=True)
class Alert:
    """One rule's findings across one service, the worst first."""

    id: str
    rule: str
    severity: Severity
    state: Literal["pending", "firing", "resolved"]
    service: str
    labels: dict[str, str]
    summary: str
    findings: list[Finding]
    since_ns: int
    resolved_ns: int | None
    url: str
