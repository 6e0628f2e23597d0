import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

import click

from heapwatch import flags
lazy from heapwatch.demo.fleet import DemoFleet
lazy from heapwatch.demo.isolation import claim_for_demo, demo_settings, refuse_demo_history
lazy from heapwatch.lifetime import once_there_is_room
lazy from heapwatch.local_intake import LocalIntake
lazy from heapwatch.settings import Settings, load_settings
lazy from heapwatch.station import run_station
lazy from heapwatch_core.tasks import Supervisor, Task
lazy from heapwatch_producers.live.collector import Collector
lazy from heapwatch_sinks.history.store import History


@click.command("up")
@click.option("--demo", is_flag=True, help="Replay a small fleet, into a temporary history.")
@flags.watch
@flags.discover
@flags.data_dir
@flags.listen
@click.option("--drop-folder", metavar="DIR", help="Read the files that devices upload here.")
@flags.rules
@flags.config
def command(demo: bool, **given: Any) -> None:
    """Run the whole product on this machine: readers, history, rules and page, with no broker."""
    settings = load_settings(given)
    if not demo:
        _run(settings, is_demo=False)
        return
    with TemporaryDirectory(prefix="heapwatch-demo-") as scratch:
        data_dir = settings.data_dir if given["data_dir"] else Path(scratch)
        _run(demo_settings(settings, data_dir, given), is_demo=True)


def _run(settings: Settings, *, is_demo: bool) -> None:
    def intake(history: History, supervisor: Supervisor) -> list[Task]:
        deliver = LocalIntake(history, settings.window_ns).deliver
        replayed = []
        if is_demo:
            replayed.append(DemoFleet(claim_for_demo(history, settings.data_dir)))
        else:
            refuse_demo_history(history, settings.data_dir)
        collector = once_there_is_room(
            supervisor, lambda: Collector(settings, settings.data_dir / "up", replayed)
        )
        cleanup.callback(collector.close)
        collect = Task("collect", 1, lambda now_ns: collector.collect(now_ns, deliver))
        if is_demo:
            # The first page, and the rules' first round, then find the history filled.
            collect.run(time.time_ns())
        return [collect]

    with ExitStack() as cleanup:
        run_station("up", settings, intake)
