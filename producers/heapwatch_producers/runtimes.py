"""Finds what the runtimes' folders offer, so that a new runtime is one folder and no other change."""

import importlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from heapwatch_producers.reading.reader import Format


def runtime_modules(name: str) -> Iterator[ModuleType]:
    """The module `name` of each runtime that has one."""
    for formats in sorted(Path(__file__).parent.glob("*/formats.py")):
        if formats.with_stem(name).exists():
            yield importlib.import_module(f"{__package__}.{formats.parent.name}.{name}")


@cache
def known_formats() -> list[Format]:
    return [known for module in runtime_modules("formats") for known in module.FORMATS]
