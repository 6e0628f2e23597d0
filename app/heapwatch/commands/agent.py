from typing import Any

import click

from heapwatch import flags


@click.command("agent")
@flags.watch
@flags.discover
@flags.kafka
@flags.data_dir
@flags.listen
@flags.config
def command(**given: Any) -> None:
    """Read this host's runtimes, and publish their events to Kafka."""
    from heapwatch.lifetime import begin_role
    from heapwatch.settings import load_settings
    from heapwatch_core.tasks import Task
    from heapwatch_producers.live.collector import Collector
    from heapwatch_producers.publishing import Publisher

    settings = load_settings(given)
    supervisor = begin_role("agent", settings)
    collector = Collector(settings, settings.data_dir / "agent")
    publisher = Publisher(settings, settings.host)
    with supervisor.running(
        [Task("collect", 1, lambda now_ns: collector.collect(now_ns, publisher.publish))]
    ):
        supervisor.stopping.wait()
