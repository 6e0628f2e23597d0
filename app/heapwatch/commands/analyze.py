import json
import sys
from pathlib import Path

import click

from heapwatch_core.errors import HeapwatchError
lazy from heapwatch.file_input import batches_from, note
lazy from heapwatch.read_ahead import read_ahead
lazy from heapwatch.reports.html import html_report
lazy from heapwatch.reports.terminal import print_report
lazy from heapwatch_alerts.model import Severity
lazy from heapwatch_core.own_memory import spare_the_garbage_collector

# 1 is for input that cannot be read, and 2 for a wrong command line.
_FINDINGS_STATUS = 3
_OBJECTS_PER_COLLECTION = 200_000
_INPUT = click.Path(path_type=Path, allow_dash=True, readable=False)


@click.command("analyze")
@click.argument("paths", nargs=-1, required=True, type=_INPUT)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--html", type=_INPUT, metavar="FILE", help="Also write one self-contained page with charts.")
@click.option("--baseline", type=_INPUT, multiple=True, help="Compare with the earlier run in this path.")
@click.option(
    "--fail-on",
    type=click.Choice(["info", "warning", "critical"], case_sensitive=False),
    help=f"Exit with status {_FINDINGS_STATUS} on a finding of this severity or worse.",
)
@click.option("--rules", type=click.Path(path_type=Path), metavar="FILE", help="Judge by this rules file.")
def command(
    paths: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
    baseline: tuple[Path, ...],
    fail_on: Severity | None,
    rules: Path | None,
) -> None:
    """Report on finished logs, recordings and traces: files, folders or standard input (-)."""
    html_is_output = html == Path("-")
    if html_is_output and as_json:
        raise click.UsageError("--json and --html - both want standard output")
    if html and not html_is_output:
        _refuse_to_overwrite(html)
    spare_the_garbage_collector(_OBJECTS_PER_COLLECTION)
    with read_ahead(baseline) as read_baseline, read_ahead(paths) as read:
        # Not lazy, so that they load while the input is being read.
        from heapwatch.analysis import history_of
        from heapwatch.reports.runs import runs_of, summaries_of
        from heapwatch_alerts.model import rank
        from heapwatch_alerts.review import review_runs
        from heapwatch_alerts.rulebook import load_rulebook

        rulebook = load_rulebook(rules)
        earlier = batches_from(read_baseline, show_progress=True)
        baselines = summaries_of(history_of(earlier).query) if baseline else []
        query = history_of(batches_from(read, show_progress=True)).query
    runs = runs_of(query, review_runs(query, rulebook), baselines)
    if baseline and (unpaired := sum(run.baseline is None for run in runs)):
        note(
            f"{unpaired} of {len(runs)} runs have no baseline: it must hold one run of their runtime or name"
        )
    if html:
        _write(html, html_report(query, runs))
    if as_json:
        click.echo(json.dumps({"processes": [run.as_json() for run in runs]}, indent=2))
    elif not html_is_output:
        print_report(runs)
    if fail_on and not runs:
        raise HeapwatchError("the input holds no events, so --fail-on has nothing to judge")
    if fail_on and any(run.worst_rank >= rank(fail_on) for run in runs):
        sys.exit(_FINDINGS_STATUS)


def _refuse_to_overwrite(path: Path) -> None:
    """In `--html *.log`, the first log stands where the report's name should."""
    if path.suffix.lower() not in (".html", ".htm") and path.is_file() and path.stat().st_size:
        raise HeapwatchError(
            f"--html would overwrite {click.format_filename(path)}: give a name that ends in .html"
        )


def _write(path: Path, content: bytes) -> None:
    try:
        with click.open_file(path, "wb") as file:
            file.write(content)
    except OSError as error:
        raise HeapwatchError(f"cannot write {click.format_filename(path)}: {error.strerror}") from error
