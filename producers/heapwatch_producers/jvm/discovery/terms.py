"""Which channel owned each kind of a JVM's events, and from when."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

FORMAT_VERSION = 1
_MOST_TERMS = 32

_log = logging.getLogger(__name__)


class Mark(NamedTuple):
    """A point in a JVM's life. Channels differ slightly on a collection's time, but agree on its number."""

    time_ns: int
    gc_id: int | None

    def is_after(self, other: Mark) -> bool:
        if self.gc_id is None or other.gc_id is None:
            return self.time_ns > other.time_ns
        return self.gc_id > other.gc_id

    def or_later(self, other: Mark) -> Mark:
        gc_id = None if self.gc_id is None or other.gc_id is None else max(self.gc_id, other.gc_id)
        return Mark(max(self.time_ns, other.time_ns), gc_id)


class _Term(NamedTuple):
    channel: str
    after: Mark


class Terms:
    """Kept in a file, so that an agent that starts again and re-reads a channel passes the same events."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_subject = _load(path)
        # The present owner of each subject.
        self.owners = {subject: terms[-1].channel for subject, terms in self._by_subject.items()}

    def owner_at(self, subject: str, mark: Mark) -> str | None:
        for term in reversed(self._by_subject[subject]):
            if mark.is_after(term.after):
                return term.channel
        return None

    def begin(self, subject: str, channel: str, after: Mark) -> None:
        earlier = self._by_subject.get(subject, [])[1 - _MOST_TERMS :]
        self._by_subject[subject], self.owners[subject] = [*earlier, _Term(channel, after)], channel
        written = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            written.write_text(json.dumps({"format": FORMAT_VERSION, "terms": self._by_subject}))
            written.replace(self._path)
        except OSError as error:
            _log.warning("cannot record which channel a JVM is read from: %s", error)


def _load(path: Path) -> dict[str, list[_Term]]:
    """Without its file the best channel speaks first, which gives the same owners in all but rare cases."""
    try:
        stored = json.loads(path.read_text())
    except OSError, ValueError:
        return {}
    terms = stored["terms"] if stored.get("format") == FORMAT_VERSION else {}
    return {subject: [_Term(channel, Mark(*after)) for channel, after in terms[subject]] for subject in terms}
