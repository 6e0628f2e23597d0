"""The labels by which alerts are grouped and routed, and the links that they carry."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from heapwatch_alerts.scope import among
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.ids import format_process_id
from heapwatch_schemas.envelope import BIASED_LABEL, SYNTHETIC_LABEL

# Each alert label, and the process labels that it is taken from.
_STANDARD = {
    "cluster": ["k8s.cluster.name", "cluster"],
    "namespace": ["k8s.namespace.name", "service.namespace", "namespace"],
    "biased": [BIASED_LABEL],
    "synthetic": [SYNTHETIC_LABEL],
}


class Whereabouts(NamedTuple):
    labels: dict[str, str]
    last_seen_ns: int


@dataclass(frozen=True)
class Routing:
    external_url: str = ""
    fixed_labels: Mapping[str, str] = field(default_factory=dict)
    process_labels: Sequence[str] = ()

    def locate(self, query: Query, process_ids: Iterable[int]) -> dict[int, Whereabouts]:
        sources = _STANDARD | {_label_name(name): [name] for name in self.process_labels}
        rows = query(
            f"""SELECT id, last_seen_ns, map_keys(labels) AS names, map_values(labels) AS texts
            FROM processes WHERE {among("id", process_ids)}"""
        )
        found = {}
        for row in rows:
            own = dict(zip(row["names"] or [], row["texts"] or [], strict=True))
            labels = {
                label: own[name] for label, names in sources.items() for name in names[::-1] if own.get(name)
            }
            found[row["id"]] = Whereabouts(labels, row["last_seen_ns"])
        return found

    def link(self, service: str, process_id: int | None, from_ns: int, to_ns: int | None) -> str:
        """With no `to_ns`, the page shows up to the present."""
        view = f"view=service&service={quote(service, safe='')}"
        if process_id is not None:
            view = f"view=process&process={format_process_id(process_id)}"
        return f"{self.external_url.rstrip('/')}/?{view}&from={from_ns}" + (f"&to={to_ns}" if to_ns else "")


def _label_name(name: str) -> str:
    """Alertmanager before 0.27 takes only such names."""
    return re.sub(r"^(?=\d)|[^a-zA-Z0-9_]", "_", name) or "_"
