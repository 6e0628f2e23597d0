"""The bodies of the API's answers."""

from pydantic import BaseModel, ConfigDict

from heapwatch.charts.model import Chart
from heapwatch.figures.comparison import Peer
from heapwatch.figures.processes import ProcessSummary
from heapwatch.figures.services import Group, Service
from heapwatch.figures.sources import Loss, Source
from heapwatch_alerts.model import Evidence, Severity, State


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Paged(Answer):
    total: int
    """How many there are, on all pages."""
    next_offset: int | None
    """The offset of the next page; null on the last."""


class Overview(Answer):
    now_ns: int
    last_seen_ns: int | None
    """The time of the latest event of any process; null if there has been none."""
    demo: bool
    """Some of the history is the demo's."""
    runtimes: list[str]
    versions: list[str]
    """Up to 2,000 of those seen in the range."""
    hosts: list[str]
    """Up to 2,000 of those seen in the range."""
    failing: list[str]
    """The server's own tasks whose last run failed."""


class Processes(Paged):
    processes: list[ProcessSummary]


class Services(Paged):
    services: list[Service]


class Version(Answer):
    figures: Group
    ratios: dict[str, float]
    """Each measure as a multiple of that of the version that appeared before it."""


class ServiceDetail(Answer):
    service: Group | None
    """Null if none of its processes was seen in the range."""
    versions: list[Version]
    """The latest 20, the newest first."""
    charts: list[Chart]


class Peers(Paged):
    processes: list[Peer]


class Sources(Paged):
    sources: list[Source]
    losses: list[Loss]
    """Up to 1,000, the same on every page."""


class Finding(Answer):
    rule: str
    severity: Severity
    summary: str
    evidence: Evidence
    """Each key ends in its unit."""
    advice: str
    process: str | None


class NotEvaluated(Answer):
    rule: str
    reason: str


class Review(Answer):
    findings: list[Finding]
    not_evaluated: list[NotEvaluated]


class Alert(Answer):
    """One rule's findings across one service. Its evidence and advice are those of the worst."""

    model_config = ConfigDict(extra="allow")

    id: str
    rule: str
    severity: Severity
    state: State
    service: str
    labels: dict[str, str]
    summary: str
    evidence: Evidence
    advice: str
    findings: list[Finding]
    processes: int
    since_ns: int
    resolved_ns: int | None
    url: str


class Alerts(Paged):
    alerts: list[Alert]
