from typing import Any

import click

from heapwatch import flags


@click.command("up")
@flags.watch
@flags.discover
@flags.data_dir
@flags.listen
@flags.config
def command(**given: Any) -> None:
    """Run the whole product on this machine: readers, history, rules and page, with no broker."""
    from heapwatch.local_intake import LocalIntake
    from heapwatch.settings import load_settings
    from heapwatch.station import run_station
    from heapwatch_core.tasks import Task
    from heapwatch_producers.live.collector import Collector
    from heapwatch_sinks.history.store import History

    settings = load_settings(given)

    def intake(history: History) -> list[Task]:
        collector = Collector(settings, settings.data_dir / "up")
        deliver = LocalIntake(history, settings.window_ns).deliver
        return [Task("collect", 1, lambda now_ns: collector.collect(now_ns, deliver))]

    run_station("up", settings, intake)
