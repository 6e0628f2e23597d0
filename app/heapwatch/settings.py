"""All settings in one model: flags win over HEAPWATCH_* variables, and those over the settings file."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
lazy import difflib

import click
from pydantic import ConfigDict, Field, SecretStr, ValidationError, ValidationInfo, field_validator

from heapwatch_alerts.settings import AlertSettings
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.toml_files import read_toml
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_sinks.settings import SinkSettings
from heapwatch_streams.settings import WorkerSettings

_PREFIX = "HEAPWATCH_"
# Kubernetes gives every pod such variables for each Service, and ours are named heapwatch-something.
_SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d+_\w+)$")
_ZONE_NAME = re.compile(r"[\w+-]{1,40}(/[\w+-]{1,40}){0,3}")


class Settings(CollectorSettings, WorkerSettings, SinkSettings, AlertSettings):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)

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

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_type_it(cls, value: Any, field: ValidationInfo) -> Any:
        name = field.field_name or ""
        annotation = cls.model_fields[name].annotation
        container = get_origin(annotation)
        if not isinstance(value, str):
            return value
        # ZoneInfo tries to import each part of a name that it does not know.
        if name == "log_time_zone" and not _ZONE_NAME.fullmatch(value):
            raise ValueError("give a name such as Europe/Paris")
        if choices := _choices(annotation):
            return choices.get(value.strip().lower(), value)
        if container in (list, dict) and value.lstrip().startswith(("[", "{")):
            return json.loads(value)
        if container is list:
            return [item.strip() for item in value.split(",")]
        if container is dict:
            pairs = (pair.partition("=") for pair in value.split(","))
            return {key.strip(): text.strip() for key, _, text in pairs}
        return _path(value) if name == "rules" or name.endswith(("_dir", "_file", "_folder")) else value


def _choices(annotation: Any) -> dict[str, str]:
    """The words that a setting may be, by their lower case."""
    literals = (each for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal)
    return {word.lower(): word for literal in literals for word in get_args(literal)}


def _path(text: str) -> Path:
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL")
    # Path's own method raises for ~unknown, which a shell leaves as it is.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def load_settings(flags: Mapping[str, Any]) -> Settings:
    """`flags` has None, or an empty tuple, for each flag that was not given."""
    variables = {
        name.removeprefix(_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX) and value and not _SERVICE_LINK.search(name)
    }
    _refuse_unknown(variables, "the environment", lambda name: _PREFIX + name.upper())
    given = variables | {name: value for name, value in flags.items() if value is not None and value != ()}
    if "config" in given:
        path = _path(str(given["config"]))
        in_file = {name.replace("-", "_"): value for name, value in read_toml(path).items()}
        _refuse_unknown(in_file, str(path), str)
        given = in_file | given
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise HeapwatchError("bad setting " + "; ".join(problems)) from None
    except RecursionError:
        raise HeapwatchError("bad setting: a value is too deeply nested") from None


def _refuse_unknown(names: Iterable[str], place: str, spelt: Callable[[str], str]) -> None:
    for name in names:
        if name not in Settings.model_fields:
            close = difflib.get_close_matches(name, list(Settings.model_fields), n=1)
            hint = f": did you mean {spelt(close[0])}?" if close else ""
            raise HeapwatchError(f"unknown setting {spelt(name)} in {place}{hint}")
