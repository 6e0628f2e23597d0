"""Reads the paths that a command was given, with notes and progress on standard error."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
lazy from rich.console import Console
lazy from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

from heapwatch.printable import printable
from heapwatch_producers.reading.files import Read, read_paths
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Skipped


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def batches_in(paths: Sequence[Path], *, show_progress: bool = False) -> Iterator[Batch]:
    return batches_from(partial(read_paths, paths), show_progress=show_progress)


def batches_from(read: Read, *, show_progress: bool) -> Iterator[Batch]:
    skips: Counter[str] = Counter()
    found_any = False
    for batch in (
        _with_progress(read) if show_progress and sys.stderr.isatty() else read(note, lambda size_bytes: None)
    ):
        found_any = True
        for event in batch.events:
            if type(event) is Skipped:
                skips[event.reason] += event.records
        yield batch
    for reason, records in skips.items():
        note(f"{reason}: {records}")
    if not found_any:
        note("no events: the format is known, but the input ends before its first complete record")


def _with_progress(read: Read) -> Iterator[Batch]:
    columns = SpinnerColumn(), "Reading", FileSizeColumn(), TransferSpeedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield from read(note, lambda size_bytes: progress.advance(task, size_bytes))
