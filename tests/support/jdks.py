"""Finds installed JDKs by their major version."""

import os
import re
from functools import cache
from pathlib import Path

import pytest


@cache
def _homes():
    named = [value for name, value in os.environ.items() if name.startswith("JAVA_HOME")]
    homes = {}
    for home in [*map(Path, named), *sorted(Path("/usr/lib/jvm").glob("*"))]:
        if (home / "release").is_file() and (home / "bin/javac").is_file():
            version = re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', (home / "release").read_text())
            homes.setdefault(int(version[1]), home)
    return homes


def jdk_tool(version, name="java"):
    """A program of that JDK. Without it the test skips."""
    if version not in _homes():
        pytest.skip(f"JDK {version} is missing: install it in /usr/lib/jvm, or set JAVA_HOME_{version}")
    return _homes()[version] / "bin" / name
