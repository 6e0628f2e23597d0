"""Turns a growing file's bytes into whole lines of text."""

import io
import re

import webencodings

# erl_call prints 11 KB a scheduler on one line. Longer lines are an application's, and are cut to this.
MAX_LINE_CHARACTERS = 16 << 20
_COLOUR = re.compile(r"\x1b\[[\d;]{0,32}[mK]")


class Lines:
    """Honours any byte order mark and any line ending."""

    def __init__(self) -> None:
        self._decoder = webencodings.IncrementalDecoder("utf-8")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._unfinished = ""

    def feed(self, data: bytes, *, final: bool = False) -> str:
        """The lines that `data` completes, each ending in a line feed."""
        decoded = self._decoder.decode(data, final)
        if "\0" in decoded:
            # The hole in a file that was truncated under a writer that does not append.
            decoded = decoded.replace("\0", "")
        text = self._unfinished + self._newlines.decode(decoded, final)
        if final and text and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        self._unfinished = text[end : end + MAX_LINE_CHARACTERS]
        lines = _cut_long_lines(text[:end])
        # What a terminal or a web page adds to a log that was copied from it.
        return (_COLOUR.sub("", lines) if "\x1b" in lines else lines).replace("\xa0", " ")


def _cut_long_lines(text: str) -> str:
    # A line past the limit covers at least one whole block of half that length.
    block = MAX_LINE_CHARACTERS // 2
    if all(text.find("\n", start, start + block) >= 0 for start in range(0, len(text), block)):
        return text
    return "\n".join(line[:MAX_LINE_CHARACTERS] for line in text.split("\n"))
