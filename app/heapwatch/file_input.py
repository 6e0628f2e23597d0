"""Reads the paths that a command was given, with notes and progress on standard error."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from heapwatch_producers.reading.files import read_paths
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Skipped


def note(text: str) -> None:
    click.echo(text, err=True)


def batches_in(paths: Sequence[Path], *, show_progress: bool = False) -> Iterator[Batch]:
    skips: Counter[str] = Counter()
    found_any = False
    for batch in _with_progress(paths) if show_progress and sys.stderr.isatty() else _quietly(paths):
        found_any = True
        for event in batch.events:
            if type(event) is Skipped:
                skips[event.reason] += event.records
        yield batch
    for reason, records in skips.items():
        note(f"{reason}: {records}")
    if not found_any:
        note("no events: the format is known, but the input ends before its first complete record")


def _quietly(paths: Sequence[Path]) -> Iterator[Batch]:
    return read_paths(paths, note, lambda size_bytes: None)


def _with_progress(paths: Sequence[Path]) -> Iterator[Batch]:
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    columns = SpinnerColumn(), "Reading", FileSizeColumn(), TransferSpeedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield from read_paths(paths, note, lambda size_bytes: progress.advance(task, size_bytes))
