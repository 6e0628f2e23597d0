"""Settings for what is read on a host."""

import socket
from pathlib import Path

from pydantic import BaseModel, Field


class CollectorSettings(BaseModel):
    watch: list[str] = Field([], description="Files to follow, as globs.")
    discover: bool = Field(True, description="Find running processes and their logs.")
    host: str = Field(default_factory=socket.gethostname, description="This host's name in the fleet.")
    service: str | None = Field(None, description="The service name for all that is read here.")
    beam_nodes: list[str] = Field([], description="BEAM nodes to poll, as NAME@HOST.")
    beam_cookie_file: Path | None = Field(None, description="A file with the BEAM nodes' cookie.")
    beam_poll_seconds: float = Field(5, ge=1, description="Time between polls of a BEAM node.")
