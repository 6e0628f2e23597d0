"""Names that must agree between GHC's channels."""

import re

from heapwatch_schemas.envelope import MAX_LABEL_BYTES

NONMOVING_SYNC = "non-moving sync"

_STACK_NUMBER = re.compile(r"\(\d+\)(?=.)")


def band_name(text: str) -> str:
    """A stack's number differs between builds, so it stays only where the runtime cut the name short."""
    if (number := _STACK_NUMBER.match(text)) and not text.endswith("..."):
        text = text[number.end() :]
    if len(text) * 4 > MAX_LABEL_BYTES:
        text = text.encode()[:MAX_LABEL_BYTES].decode(errors="ignore")
    return text
