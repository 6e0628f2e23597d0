"""Apart from the settings, so that `analyze` need not load pydantic for them."""

DEFAULT_MEMORY_MB = 1000
