"""Lengths of time as people type them."""

import re

from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS

_UNITS_NS = {"s": SECOND_NS, "m": MINUTE_NS, "h": HOUR_NS, "d": DAY_NS}


def parse_duration_ns(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,6}) ?([smhd])", text)):
        raise ValueError("write a duration such as 30s, 5m, 6h or 2d")
    return int(match[1]) * _UNITS_NS[match[2]]
