"""Settings for the history and the sinks."""

from pydantic import BaseModel, Field


class SinkSettings(BaseModel):
    retention_days: int = Field(90, ge=1, description="How long the history keeps its widest windows.")
