"""Settings for the history and the sinks."""

from pathlib import Path

from pydantic import Field, HttpUrl, SecretStr

from heapwatch_core.settings import SettingsPart
from heapwatch_sinks.defaults import DEFAULT_MEMORY_MB


class SinkSettings(SettingsPart):
    retention_days: int = Field(
        90, ge=1, le=3650, description="How long the history keeps its widest windows."
    )
    history_detail: int = Field(
        1, ge=1, le=100, description="Keeps narrow windows this many times as long, on as much more disk."
    )
    history_memory_mb: int = Field(
        DEFAULT_MEMORY_MB, ge=200, description="The most memory for the history's cache and queries."
    )
    exported_services: int = Field(
        1000, ge=0, description="The most services in /metrics and OTLP: those with the most processes."
    )
    otlp_endpoint: HttpUrl | None = Field(
        None, description="An OTLP/HTTP receiver, such as http://localhost:4318; /v1/metrics is added."
    )
    otlp_headers: SecretStr | None = Field(
        None, description="Headers for the receiver, as NAME=VALUE,NAME=VALUE with percent-encoded values."
    )
    otlp_headers_file: Path | None = Field(None, description="A file that holds otlp_headers.")
    otlp_period_seconds: float = Field(60, ge=1, description="How often totals are sent by OTLP.")
