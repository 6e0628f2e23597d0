"""Turns a growing file's bytes into whole lines of text."""

import io

import webencodings

# Far above any line that a runtime writes. Longer ones are an application's, and are cut to this length.
MAX_LINE_CHARACTERS = 1 << 20


class Lines:
    """Honours any byte order mark and any line ending."""

    def __init__(self) -> None:
        self._decoder = webencodings.IncrementalDecoder("utf-8")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._unfinished = ""

    def feed(self, data: bytes, *, final: bool = False) -> str:
        """The lines that `data` completes, each ending in a line feed."""
        text = self._unfinished + self._newlines.decode(self._decoder.decode(data, final), final)
        if final and text and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        self._unfinished = text[end : end + MAX_LINE_CHARACTERS]
        return text[:end]
