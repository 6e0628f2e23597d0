import json
from pathlib import Path

import click


@click.command("analyze")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Report on finished logs, recordings and traces: files, folders or standard input (-)."""
    from heapwatch.analysis import history_of
    from heapwatch.file_input import batches_in
    from heapwatch.summaries import ALL_TIME_NS, process_summaries

    history = history_of(batches_in(paths, show_progress=True))
    processes = process_summaries(history.query, *ALL_TIME_NS)
    if as_json:
        click.echo(json.dumps({"processes": processes}, indent=2))
    else:
        for process in processes:
            click.echo(
                f"{process['service']!r} ({process['runtime']}): {process['pauses']} {process['counters']}"
            )
