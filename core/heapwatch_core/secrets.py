"""Secrets come from a variable or a file, never from a flag, which other users of a host can see."""

from pathlib import Path

from pydantic import SecretStr

from heapwatch_core.errors import HeapwatchError


def secret_text(value: SecretStr | None, file: Path | None) -> str | None:
    """The file wins over the value. The line end that editors add is not part of the secret."""
    if file is None:
        return value.get_secret_value() if value else None
    try:
        text = file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise HeapwatchError(f"cannot read the secret in {file}: {error.strerror}") from None
    except ValueError:
        raise HeapwatchError(f"cannot read the secret in {file}: save it as UTF-8") from None
    if not text:
        raise HeapwatchError(f"{file} should hold a secret, and is empty")
    return text
