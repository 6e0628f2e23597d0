"""Names that must agree between GHC's channels."""

import re

NONMOVING_SYNC = "non-moving sync"

_STACK_NUMBER = re.compile(r"\(\d+\)(?=.)")


def band_name(text: str) -> str:
    """A stack's number differs between builds, so it stays only where the runtime cut the name short."""
    if (number := _STACK_NUMBER.match(text)) and not text.endswith("..."):
        return text[number.end() :]
    return text
