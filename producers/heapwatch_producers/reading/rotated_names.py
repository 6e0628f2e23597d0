"""The names that JVMs, logrotate, Docker and the kubelet give to a log's older files."""

import re

# A number of four digits or more is a process id: no rotation keeps that many files.
_ROTATED = re.compile(
    r"(?P<base>.+?)"
    r"(?:\.\d{1,3}(?:\.current)?|[.-](?P<date>20\d\d-?[01]\d-?[0-3]\d(?:-?\d\d|-\d{6}|-\d{10})?))?"
    r"(?:\.(?:gz|bz2|xz|zst))?",
    re.DOTALL,
)


def base_name(name: str) -> str:
    """`gc.log` for `gc.log`, `gc.log.3`, `gc.log.0.current`, `gc.log-20260102.gz` and the like."""
    return _parts(name)["base"]


def is_current(name: str) -> bool:
    """Whether the name is that of the file being written."""
    return name == base_name(name) or name.endswith(".current")


def rotation_date(name: str) -> str:
    """Empty if the name has none. It orders files whose times were changed by compressing them."""
    return _parts(name)["date"] or ""


def _parts(name: str) -> re.Match[str]:
    parts = _ROTATED.fullmatch(name)
    assert parts, "a file's name is never empty"
    return parts
