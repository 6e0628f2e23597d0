"""Numbers as GHC's runtime prints them. A program that sets its locale gets decimal commas."""

import re

# At most 3 years, and so always a 64-bit number of nanoseconds.
SECONDS = r"\d{1,8}(?:[.,]\d{1,9})?"
COUNT = r"\d{1,18}"

_POINT = re.compile("[.,]")


def nanoseconds(seconds: str) -> int:
    whole, fraction, *_ = *_POINT.split(seconds), ""
    return int(whole + fraction.ljust(9, "0"))


def resolution_ns(seconds: str) -> int:
    _, fraction, *_ = *_POINT.split(seconds), ""
    return int("1".ljust(10 - len(fraction), "0"))
