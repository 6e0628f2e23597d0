"""Where a JVM's flags send its GC log."""

import re
from typing import NamedTuple

_STANDARD_STREAMS = {"": 1, "stdout": 1, "#0": 1, "stderr": 2, "#1": 2}
_XLOG = re.compile(r'-Xlog(?::([^:\s]*)(?::(?:file=)?("[^"]*"|[^:\s]*)\S*)?)?')
_GC_TAGS = re.compile(
    r"(?:^|,)(?:all|(?:\w+\+)*(?:gc|safepoint)(?:\+\w+)*)\*?(?:=(?:info|debug|trace))?(?:,|$)|^$"
)
_PRINTS = re.compile(r"-verbose:gc|-verbosegc|-XX:\+PrintGC(?:Details)?")
_PLACEHOLDER = re.compile(r"%(?:p|t|hn)")


class LogFlags(NamedTuple):
    # Each matches the base name of a file, whatever the JVM has put for its placeholders.
    names: list[re.Pattern[str]]
    # 1 or 2, for standard output or error.
    descriptors: set[int]


def log_flags(flags: str) -> LogFlags:
    """`flags` is the JVM's own, joined by spaces, and none of the application's."""
    outputs: list[str] = []
    prints = has_legacy_file = False
    for flag in re.split(r"\s+(?=-)", flags.strip()):
        if flag == "-Xlog:disable":
            outputs = []
        elif flag.startswith("-Xloggc:"):
            outputs.append(flag.removeprefix("-Xloggc:"))
            has_legacy_file = True
        elif (xlog := _XLOG.fullmatch(flag)) and _GC_TAGS.search(xlog[1] or ""):
            outputs.append((xlog[2] or "").strip('"'))
        elif _PRINTS.fullmatch(flag):
            prints = True
    if prints and not has_legacy_file:
        outputs.append("stdout")
    streams = _STANDARD_STREAMS | {"/dev/stdout": 1, "/dev/stderr": 2}
    return LogFlags(
        [_name_pattern(output) for output in outputs if output not in streams],
        {streams[output] for output in outputs if output in streams},
    )


def _name_pattern(output: str) -> re.Pattern[str]:
    parts = _PLACEHOLDER.split(output.rpartition("/")[2], maxsplit=3)
    return re.compile(".+".join(map(re.escape, parts)) + r"(?:\.\d+\.current)?")
