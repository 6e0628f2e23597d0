"""Reads a TOML file that a person wrote."""

import tomllib
from pathlib import Path
from typing import Any

import webencodings

from heapwatch_core.errors import HeapwatchError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
        return tomllib.loads(text)
    except OSError as error:
        raise HeapwatchError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise HeapwatchError(f"cannot read {path}: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HeapwatchError(f"{path} is not valid TOML: {error}") from None
