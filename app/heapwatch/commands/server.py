from typing import Any

import click

from heapwatch import flags
lazy from heapwatch.fleet_intake import FleetIntake
lazy from heapwatch.settings import load_settings
lazy from heapwatch.station import run_station
lazy from heapwatch_core.kafka import bootstrap_servers
lazy from heapwatch_core.tasks import Task


@click.command("server")
@flags.kafka
@flags.redis
@flags.data_dir
@flags.listen
@flags.rules
@flags.config
def command(**given: Any) -> None:
    """Keep the history from the windows topic, serve the page and the API, and raise alerts."""
    settings = load_settings(given)
    bootstrap_servers(settings)
    run_station(
        "server", settings, lambda history, _: [Task("windows", 0.2, FleetIntake(settings, history).pull)]
    )
