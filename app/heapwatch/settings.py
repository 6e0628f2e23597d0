"""All settings in one model: flags win over HEAPWATCH_* variables, and those over the settings file."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import click
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from heapwatch_alerts.settings import AlertSettings
from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_sinks.settings import SinkSettings
from heapwatch_streams.settings import WorkerSettings

_PREFIX = "HEAPWATCH_"


class Settings(BaseSettings, CollectorSettings, WorkerSettings, SinkSettings, AlertSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, extra="forbid", hide_input_in_errors=True)

    config: Path | None = Field(None, description="A TOML file of these settings.")
    data_dir: Path = Field(
        default_factory=lambda: Path(click.get_app_dir("heapwatch")),
        description="Where the history and the agent's state are kept.",
    )
    listen: str | None = Field(None, description="HOST:PORT to serve on. Each role has a loopback default.")
    token: SecretStr | None = Field(None, description="What callers must present. Needed off loopback.")
    token_file: Path | None = Field(None, description="A file that holds it.")
    log_format: Literal["auto", "json", "text"] = Field(
        "auto", description="auto is text on a terminal only."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least to log.")


def load_settings(flags: Mapping[str, Any]) -> Settings:
    """`flags` has None, or an empty tuple, for each flag that was not given."""
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    variables = (name.removeprefix(_PREFIX).lower() for name in os.environ if name.startswith(_PREFIX))
    _refuse_unknown(variables, "the environment", lambda name: _PREFIX + name.upper())
    try:
        given = EnvSettingsSource(Settings)() | given
        return Settings(**(_read_file(Path(given["config"])) if "config" in given else {}) | given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise HeapwatchError("bad setting " + "; ".join(problems)) from None
    except SettingsError as error:
        raise HeapwatchError(f"{error}: write a list or table as JSON") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise HeapwatchError(f"cannot read the settings in {path}: {error}") from None
    _refuse_unknown(values, str(path), str)
    return values


def _refuse_unknown(names: Iterable[str], place: str, spelt: Any) -> None:
    for name in names:
        if name not in Settings.model_fields:
            close = difflib.get_close_matches(name, list(Settings.model_fields), n=1)
            hint = f": did you mean {spelt(close[0])}?" if close else ""
            raise HeapwatchError(f"unknown setting {spelt(name)} in {place}{hint}")
