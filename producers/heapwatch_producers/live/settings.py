"""Settings for what is read on a host."""

import os
import socket
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from heapwatch_core.settings import SettingsPart


class CollectorSettings(SettingsPart):
    watch: list[str] = Field(
        [], description="Files to follow, as globs. A {label.name} in one sets that label."
    )
    discover: bool = Field(True, description="Find running processes, their logs, and pod logs.")
    drop_folder: Path | None = Field(None, description="Read what is put in DIR/APP/VERSION/DEVICE/.")
    host: str = Field(
        default_factory=lambda: os.environ.get("NODE_NAME") or socket.gethostname(),
        description="This host's name in the fleet. On Kubernetes, the node's.",
    )
    service: str | None = Field(None, description="The service name for all that is read here.")
    labels: dict[str, str] = Field(
        {}, description="Labels for all that is read here, such as k8s.cluster.name."
    )
    log_time_zone: ZoneInfo | None = Field(
        None, description="The zone of log times that name none, if not this host's."
    )
    pod_logs_folder: Path = Field(Path("/var/log/pods"), description="Where the kubelet keeps pod logs.")
    pod_labels: list[str] = Field([], description="Pod labels to copy, as k8s.pod.label.NAME.")
    service_account_folder: Path = Field(
        Path("/var/run/secrets/kubernetes.io/serviceaccount"),
        description="The token and CA for the Kubernetes API.",
    )
    spool_max_bytes: int = Field(256 << 20, ge=1024, description="The most that waits on disk for Kafka.")
    beam_nodes: list[str] = Field([], description="BEAM nodes to poll, as NAME@HOST or NAME@HOST:PORT.")
    beam_cookie_file: Path | None = Field(None, description="A file with the BEAM nodes' cookie.")
    beam_poll_seconds: float = Field(5, ge=1, description="Time between polls of a BEAM node.")

    @property
    def is_host_guessed(self) -> bool:
        return "host" not in self.model_fields_set and not os.environ.get("NODE_NAME")

    @field_validator("watch", "pod_labels", mode="before")
    @classmethod
    def _one_is_a_list_of_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("labels", mode="before")
    @classmethod
    def _dotted_keys(cls, value: Any) -> Any:
        """TOML reads `service.version = 2` as a table in a table, with a number in it."""
        if not isinstance(value, dict):
            return value
        flat: dict[str, Any] = {}
        for name, inner in value.items():
            if isinstance(inner, dict):
                flat |= {f"{name}.{rest}": text for rest, text in cls._dotted_keys(inner).items()}
            else:
                flat[name] = str(inner) if type(inner) is int else inner
        return flat
