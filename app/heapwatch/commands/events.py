import json
import sys
from pathlib import Path

import click

lazy from heapwatch.file_input import batches_in
lazy from heapwatch_core.ids import format_process_id


@click.command("events")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True, readable=False)
)
def command(paths: tuple[Path, ...]) -> None:
    """Print the events in files, folders or standard input (-) as JSON Lines.

    The format is told from the content.
    """
    for batch in batches_in(paths):
        process = {"process": format_process_id(batch.process.id)}
        lines = (
            json.dumps({"type": type(event).__name__} | event._asdict() | process) for event in batch.events
        )
        sys.stdout.write("\n".join(lines) + "\n")
