"""Settings for the windows."""

from pydantic import Field, field_validator

from heapwatch_core.clock import SECOND_NS
from heapwatch_core.settings import KafkaSettings, RedisSettings, SettingsPart


class WindowSettings(SettingsPart):
    window_seconds: int = Field(10, ge=1, description="The length of a window. It must divide a minute.")
    grace_seconds: float = Field(
        2, ge=0, description="How long a window waits for stragglers before it closes."
    )

    @field_validator("window_seconds")
    @classmethod
    def _divides_a_minute(cls, seconds: int) -> int:
        if 60 % seconds:
            raise ValueError("must divide 60, so that windows merge into whole minutes")
        return seconds

    @property
    def window_ns(self) -> int:
        return self.window_seconds * SECOND_NS


class WorkerSettings(KafkaSettings, RedisSettings, WindowSettings):
    """All that a worker needs."""
