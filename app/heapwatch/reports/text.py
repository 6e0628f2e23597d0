"""Prints users' text to a terminal."""

import sys

from rich.console import Console
from rich.text import Text

# A pipe has no width, and what reads from it wants a line to stay whole.
_PIPE_COLUMNS = 200


def console() -> Console:
    width = None if sys.stdout.isatty() else _PIPE_COLUMNS
    # A terminal that cannot show a name still gets the rest of the report.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    return Console(markup=False, emoji=False, highlight=False, width=width)


def inert(text: str, style: str = "") -> Text:
    """Neither markup nor a terminal's escape codes have any effect in it."""
    return Text("".join(each if each.isprintable() else ascii(each)[1:-1] for each in text), style)
