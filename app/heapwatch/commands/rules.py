import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.progress import track

from heapwatch import flags
from heapwatch.durations import parse_duration_ns
from heapwatch_core.clock import HOUR_NS
lazy from heapwatch import client
lazy from heapwatch.analysis import history_of
lazy from heapwatch.file_input import batches_in
lazy from heapwatch.reports.text import inert, show
lazy from heapwatch.rule_trials import SERVER_SECONDS, Trial
lazy from heapwatch.settings import Settings, load_settings
lazy from heapwatch_alerts.rulebook import load_rulebook
lazy from heapwatch_alerts.wording import moment
lazy from heapwatch_core.toml_files import read_toml


@click.group("rules")
def command() -> None:
    """Check alert rules, and try them on past data."""


@command.command("check")
@click.argument("rules", metavar="[FILE]", required=False)
@flags.config
def check(**given: Any) -> None:
    """Validate a rules file, and list every rule with the settings in force.

    With no FILE, the one in the setting `rules`, or else the built-in rules alone.
    """
    rulebook = load_rulebook(load_settings(given).rules)
    lines = {name: vars(rule) for name, rule in rulebook.rules.items()}
    for pattern, changes in rulebook.overrides.items():
        lines |= {f"{name} for {pattern!r}": dict(values) for name, values in changes.items()}
    for name, values in lines.items():
        shown = (f"{key}={json.dumps(value)}" for key, value in values.items() if value not in (None, "", {}))
        click.echo(f"{name}: {' '.join(shown)}")


@command.command("test")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@flags.rules
@click.option("--rule", "names", metavar="NAME", multiple=True, help="Try only this rule.")
@click.option(
    "--last", type=parse_duration_ns, metavar="6h", help="How far back to begin: 6h, or all of a file."
)
@click.option("--step", type=parse_duration_ns, metavar="1m", help="Time between evaluations: at most 1m.")
@click.option("--json", "as_json", is_flag=True, help="Print the alerts as JSON.")
@flags.data_dir
@click.option("--listen", metavar="HOST:PORT", help="Ask the server at this address.")
@flags.config
def test(
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    last: int | None,
    step: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Show what would have fired over files or, with none, over the history. Nobody is notified."""
    settings = load_settings(given)
    load_rulebook(settings.rules)
    trial = Trial(
        rules=read_toml(settings.rules) if settings.rules else {},
        names=list(names),
        last_ns=last or (None if paths else 6 * HOUR_NS),
        step_ns=step or None,
    )
    if paths:
        alerts = trial.run(history_of(batches_in(paths, show_progress=True)).query, _with_progress)
    else:
        alerts = _over_history(settings, trial, names_server=bool(given["listen"]))
    if as_json:
        click.echo(json.dumps({"alerts": alerts}, indent=2))
    else:
        _print(alerts)


def _with_progress(times_ns: list[int]) -> Iterable[int]:
    return track(
        times_ns, "Trying", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def _over_history(settings: Settings, trial: Trial, *, names_server: bool) -> list[dict[str, Any]]:
    def ask_server() -> list[dict[str, Any]]:
        answer = client.post(settings, "/api/v1/rules/test", trial.model_dump(), 2 * SERVER_SECONDS)
        return list(json.loads(answer)["alerts"])

    if names_server:
        return ask_server()
    return client.from_history(settings, lambda history: trial.run(history.query, _with_progress), ask_server)


def _print(alerts: list[dict[str, Any]]) -> None:
    lines = []
    for alert in alerts:
        until = moment(alert["resolved_ns"]) if alert["resolved_ns"] else "the end"
        heading = f"{alert['rule']} ({alert['severity']}) on {alert['service']}"
        lines.append(inert(f"{heading}, from {moment(alert['since_ns'])} to {until}", "bold"))
        lines.append(inert(f"  {alert['summary']}"))
    show(lines or ["Nothing would have fired."])
