from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    """A failure stops a role or breaks a guarantee. A warning is a risk that someone may have chosen."""

    level: Literal["ok", "warning", "failure"]
    text: str
