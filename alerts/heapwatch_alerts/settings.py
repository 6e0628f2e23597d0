"""Settings for the rules and the notifiers."""

from pydantic import BaseModel, Field


class AlertSettings(BaseModel):
    external_url: str | None = Field(None, description="The page's address, for the links in alerts.")
