from typing import Any

import click

from heapwatch import flags
lazy from heapwatch.lifetime import begin_role
lazy from heapwatch.settings import load_settings
lazy from heapwatch.status import serve_status
lazy from heapwatch_streams.faust_app import run_worker
lazy from heapwatch_streams.recovery import recover_partitions


@click.command("worker")
@flags.kafka
@flags.redis
@flags.listen
@flags.config
@click.option("--recover", is_flag=True, help="Rebuild the state that Redis lost from Kafka, then exit.")
def command(recover: bool, **given: Any) -> None:
    """Fold the events topic into windows. Any number of workers share its partitions."""
    settings = load_settings(given)
    supervisor = begin_role("worker", settings)
    if recover:
        recover_partitions(settings)
    else:
        serve_status("worker", settings, supervisor)
        run_worker(settings, supervisor)
