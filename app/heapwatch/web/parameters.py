"""The query parameters that several routes take."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query

from heapwatch.durations import parse_duration_ns
from heapwatch.figures.selection import Span
from heapwatch.figures.services import Filters
from heapwatch_core.clock import MICROSECOND_NS

# Today's time in seconds, milliseconds or microseconds. Read as nanoseconds, it would silently mean 1970.
_COARSER_UNITS = range(10**9, 10**16)
_TIME_FORMS = "nanoseconds since 1970, an ISO 8601 time (UTC unless it has an offset), now or now-15m"
PROCESS_ID = "^[0-7][0-9a-fA-F]{15}$"


def parse_time_ns(text: str, now_ns: int) -> int:
    if text == "now":
        return now_ns
    if text.startswith("now-"):
        return now_ns - parse_duration_ns(text.removeprefix("now-"))
    if re.fullmatch("-?[0-9]{1,30}", text):
        if int(text) in _COARSER_UNITS:
            raise ValueError(text)
        return int(text)
    # In a URL, the plus sign of an offset arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text))
    since_1970 = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return since_1970 // timedelta(microseconds=1) * MICROSECOND_NS


def _span(
    start: Annotated[
        str | None,
        Query(alias="from", description=f"The range's start: {_TIME_FORMS}. Default: all history."),
    ] = None,
    end: Annotated[str | None, Query(alias="to", description="Its end, in the same forms.")] = None,
) -> Span:
    now_ns, widest = time.time_ns(), Span()
    try:
        from_ns = parse_time_ns(start, now_ns) if start else widest.from_ns
        to_ns = parse_time_ns(end, now_ns) if end else widest.to_ns
    except ValueError:
        raise HTTPException(422, f"from and to must each be {_TIME_FORMS}") from None
    if from_ns > to_ns:
        raise HTTPException(422, "from is later than to")
    return Span(*(min(max(time_ns, widest.from_ns), widest.to_ns) for time_ns in (from_ns, to_ns)))


@dataclass
class Paging:
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most items in one answer.")] = 1000
    offset: Annotated[int, Query(ge=0, le=2**31, description="How many to pass over.")] = 0

    @property
    def slice(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def place(self, total: int) -> dict[str, int | None]:
        return {"total": total, "next_offset": self.slice.stop if self.slice.stop < total else None}


ProcessParameter = Annotated[str, Path(pattern=PROCESS_ID)]
SpanParameter = Annotated[Span, Depends(_span)]
FiltersParameter = Annotated[Filters, Depends()]
PagingParameter = Annotated[Paging, Depends()]
SearchParameter = Annotated[
    str | None, Query(max_length=1024, description="Text in the service, version, host, id or a label.")
]
