"""Reads a TOML file that a person wrote."""

import re
import tomllib
from pathlib import Path
from typing import Any

import webencodings

from heapwatch_core.errors import HeapwatchError

MAX_TOML_BYTES = 1 << 20
# tomllib's memory grows with the square of a key's depth.
_DEEP_KEY = re.compile(r"^(?:[^=#.\n]*+\.){200}", re.MULTILINE)

# What a line that TOML refuses may hold, and how to mend it. The line itself may hold a secret.
_HINTS = {
    r"^\s*```": "remove the ``` lines",
    "[\u2018\u2019\u201c\u201d]": "use straight quotes",
    r"^[\s\w.-]+:": "write NAME = VALUE, not NAME: VALUE",
    r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\s*$": "write true or false",
    r"=\s*\d+,\d+\s*$": "write a number with a decimal point, and no commas",
    r'=\s*".*\\': "put text with backslashes in single quotes",
    r"=\s*[^\s\"'\[{]": "put text in quotes, and write a number with no unit",
}


def read_toml(path: Path) -> dict[str, Any]:
    text = _text(path)
    if _DEEP_KEY.search(text):
        raise HeapwatchError(f"{path} has a key that is too deeply nested, with 200 dots or more")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise HeapwatchError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from None
    except RecursionError, ValueError:
        raise HeapwatchError(f"{path} is not valid TOML: a value is too long or too deeply nested") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
        if len(content) > MAX_TOML_BYTES:
            raise HeapwatchError(f"{path} is over {MAX_TOML_BYTES >> 20} MiB: is it the right file?")
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
    except OSError as error:
        raise HeapwatchError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise HeapwatchError(f"cannot read {path}: save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _hint(text: str, message: str) -> str:
    place = re.search(r"\(at line (\d+), column \d+\)$", message)
    line = text.split("\n")[int(place[1]) - 1][:200] if place else ""
    if "\xa0" in line:
        return ": replace the no-break space with a plain one"
    if message.startswith("Cannot"):
        return ": it is given twice"
    return next((f": {hint}" for sign, hint in _HINTS.items() if re.search(sign, line)), "")
