"""Globs in which a {label.name} stands for part of a file or folder name, and gives that label."""

import glob
import os
import re
from pathlib import Path

from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.system.pod_labels import CONTAINER_NAME, POD_UID, RESTART_COUNT

_TOKEN = re.compile(r"(\{[\w.-]+\}|\*\*/|\*\*|\*|\?|\[[^\]/]+\])")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?"}
_DROP_LEVELS = ("{service.name}", "{service.version}", "{device.id}")


class Pattern:
    def __init__(self, pattern: str, folder: Path = Path()) -> None:
        """`pattern` is relative to `folder`, whose own name is taken as it is."""
        pattern = os.path.expanduser(pattern)  # noqa: PTH111
        self._literal, tokens = str((folder / pattern).absolute()), _TOKEN.split(pattern)
        self._folder = folder
        self._names = [token[1:-1] for token in tokens[1::2] if token.startswith("{")]
        self._glob = "".join(
            "*" if index % 2 and token[0] == "{" else token for index, token in enumerate(tokens)
        )
        self._labels = re.compile(
            "".join(
                _expression(token) if index % 2 else re.escape(token) for index, token in enumerate(tokens)
            ),
            re.DOTALL,
        )

    def matches(self) -> list[str]:
        """A name that exists as it is written is no pattern, whatever characters it has."""
        if not os.access(self._folder, os.F_OK):
            return []
        if os.path.isdir(self._literal):  # noqa: PTH112
            below = glob.glob(f"{glob.escape(self._literal)}/**/*", recursive=True)  # noqa: PTH207
            return [self._literal, *sorted(below)]
        if os.path.lexists(self._literal):
            return [self._literal]
        return sorted(glob.glob(self._glob, root_dir=self._folder, recursive=True))  # noqa: PTH207

    def path(self, match: str) -> Path:
        return self._folder / match

    def labels(self, match: str) -> dict[str, str]:
        found = self._labels.fullmatch(match)
        return dict(zip(self._names, found.groups(), strict=True)) if found else {}


def _expression(token: str) -> str:
    return "([^/]+?)" if token.startswith("{") else _WILDCARDS.get(token, "[^/]")


def patterns_of(settings: CollectorSettings) -> list[Pattern]:
    patterns = [Pattern(pattern) for pattern in settings.watch]
    if settings.drop_folder:
        # The deepest first, since a file keeps the labels of the first pattern that finds it.
        for depth in range(len(_DROP_LEVELS), -1, -1):
            last = "**/*" if depth == len(_DROP_LEVELS) else "*"
            patterns.append(Pattern("/".join([*_DROP_LEVELS[:depth], last]), settings.drop_folder))
    if settings.discover:
        pod = f"{{k8s.namespace.name}}_{{k8s.pod.name}}_{{{POD_UID}}}"
        patterns.append(
            Pattern(f"{pod}/{{{CONTAINER_NAME}}}/{{{RESTART_COUNT}}}.log", settings.pod_logs_folder)
        )
    return patterns
