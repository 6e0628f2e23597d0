from typing import Any

import click

from heapwatch import flags
lazy from heapwatch.doctor.checkup import checkup
lazy from heapwatch.logs import start_logging
lazy from heapwatch.settings import load_settings

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}


@click.command("doctor")
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=click.Choice(["agent", "worker", "server"]),
    help="Check only what this role needs.",
)
@flags.kafka
@flags.redis
@flags.data_dir
@flags.listen
@flags.config
def command(roles: tuple[str, ...], **given: Any) -> None:
    """Name what is unreachable, not permitted or unsafely set. Exits with 1 if any check fails."""
    settings = load_settings(given)
    start_logging("doctor", settings)
    failed = False
    for level, text in checkup(settings, roles):
        click.echo(f"{click.style(level.ljust(7), fg=_COLOURS[level])} {text}")
        failed |= level == "failure"
    raise click.exceptions.Exit(int(failed))
