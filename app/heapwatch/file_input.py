"""Reads the paths that a command was given, with notes and progress on standard error."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from heapwatch_producers.reading.files import Advance, Read, read_paths
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Skipped


def note(text: str) -> None:
    click.echo(_one_line(text), err=True)


def _one_line(text: str) -> str:
    """A file's name can hold line breaks and terminal escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: ascii(control[0])[1:-1], text)


def batches_in(paths: Sequence[Path], *, show_progress: bool = False) -> Iterator[Batch]:
    return batches_from(partial(read_paths, paths), show_progress=show_progress)


def batches_from(read: Read, *, show_progress: bool) -> Iterator[Batch]:
    skips: Counter[str] = Counter()
    found_any = False
    for batch in _with_progress(read) if show_progress and sys.stderr.isatty() else _read(read):
        found_any = True
        for event in batch.events:
            if type(event) is Skipped:
                skips[event.reason] += event.records
        yield batch
    for reason, records in skips.items():
        note(f"{reason}: {records}")
    if not found_any:
        note("no events: the format is known, but the input ends before its first complete record")


def _read(read: Read, progress: Advance = lambda size_bytes: None) -> Iterator[Batch]:
    try:
        yield from read(note, progress)
    except UnreadableError as error:
        raise UnreadableError(_one_line(str(error))) from error


def _with_progress(read: Read) -> Iterator[Batch]:
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    columns = SpinnerColumn(), "Reading", FileSizeColumn(), TransferSpeedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield from _read(read, lambda size_bytes: progress.advance(task, size_bytes))
