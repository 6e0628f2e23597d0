from typing import Any

import click

from heapwatch import flags
lazy from heapwatch.lifetime import begin_role, once_there_is_room
lazy from heapwatch.settings import load_settings
lazy from heapwatch.status import serve_status
lazy from heapwatch_core.own_memory import share_one_arena, spare_the_garbage_collector
lazy from heapwatch_producers.agent import Agent

# More than a round's events, which are freed as it ends.
_OBJECTS_PER_COLLECTION = 5_000


@click.command("agent")
@click.argument("standard_input", required=False, type=click.Choice(["-"]), metavar="[-]")
@flags.watch
@flags.discover
@click.option("--drop-folder", metavar="DIR", help="Read the files that are put in DIR/APP/VERSION/DEVICE/.")
@click.option("--service", metavar="NAME", help="The service name for all that is read here.")
@click.option("--host", metavar="NAME", help="This host's name in the fleet.")
@flags.kafka
@flags.data_dir
@flags.listen
@flags.config
def command(standard_input: str | None, **given: Any) -> None:
    """Read this host's runtimes, and publish their events to Kafka.

    With -, read standard input, and exit once all of it is published.
    """
    if standard_input and given["discover"] is None:
        # The program at the other end of the pipe would be found too, and its pauses counted twice.
        given["discover"] = False
    share_one_arena()
    settings = load_settings(given)
    supervisor = begin_role("agent", settings)
    # One for standard input runs beside the host's own agent, and needs no port.
    if settings.listen or not standard_input:
        serve_status("agent", settings, supervisor)
    state_folder = settings.data_dir / ("agent-stdin" if standard_input else "agent")
    agent = once_there_is_room(
        supervisor, lambda: Agent(settings, settings, state_folder, reads_input=bool(standard_input))
    )
    spare_the_garbage_collector(_OBJECTS_PER_COLLECTION)
    with supervisor.running(agent.tasks):
        while not (agent.is_done or supervisor.stopping.wait(0.1 if standard_input else None)):
            pass
    agent.close()
