"""Prints users' text to a terminal."""

import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.text import Text

from heapwatch.printable import printable

# A pipe has no width, and what reads from it wants a line to stay whole.
_PIPE_COLUMNS = 400


def show(parts: Iterable[RenderableType]) -> None:
    # A terminal that cannot show a name still gets the rest.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPE_COLUMNS
    )
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    sys.stdout.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())


def inert(text: str, style: str = "") -> Text:
    """Neither markup nor a terminal's escape codes have any effect in it."""
    return Text(printable(text), style)
