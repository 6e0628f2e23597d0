"""What stands before a message in each of logcat's formats: the time, the process and the tag."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_schemas.events import Clock

_PRIORITY = r"[VDIWEFA]"
_UID = r"(?: *\w+[: ](?= *\d+[:)]))?"
_LAYOUTS = [
    re.compile(layout, re.ASCII)
    for layout in (
        rf"\b(?P<pid>\d{{1,9}}) +\d+ {_PRIORITY} (?P<tag>[^:]{{0,60}}?) *: ",  # threadtime
        rf"{_PRIORITY}[A-Z]{{0,6}}/(?P<tag>[^(:]{{0,60}}?) *\({_UID} *(?P<pid>\d{{1,9}})\):",  # brief, time
        rf"\b(?P<pid>\d{{1,9}})-\d+ +(?P<tag>\S+) +(?:(?P<app>\S+) +)?{_PRIORITY}  ",  # Studio, two ways
        rf"\b(?P<pid>\d{{1,9}})-\d+/(?P<app>\S+) {_PRIORITY}/(?P<tag>[^:\ufe55]{{0,60}}?)[:\ufe55]",
        rf"\b(?P<pid>\d{{1,9}}): *\w+ {_PRIORITY}/(?P<tag>.{{0,60}}?) *\]",  # long
        rf"{_PRIORITY}\( *(?:[a-z]\w*: *)?(?P<pid>\d{{1,9}})(?:: *\w+)?\) ",  # process, thread
        rf"{_PRIORITY}/(?P<tag>[^:]{{0,60}}?) *: ",  # tag
        r'"pid": (?P<pid>\d{1,9}),[^{}]*?"applicationId": "(?P<app>[^"]*)"[^{}]*?"tag": "(?P<tag>[^"]*)"',
    )
]
_CALENDAR = re.compile(
    r"(?:(\d{4})-)?(\d\d)-(\d\d) +(\d\d):(\d\d):(\d\d)[.,](\d{3,9})(?: ([+-]\d{4})\b)?(?!\d)", re.ASCII
)
_SECONDS = re.compile(
    r'(?<![\w.:])(\d{1,10})[.,](\d{3,9}) |"seconds": (\d{1,10}),\s*"nanos": (\d{1,9})', re.ASCII
)
_APP_NAME = re.compile(r"[\w.:]{2,200}", re.ASCII)
# The runtime's own names. Since Android 9, its tag is the last 15 characters of the process's name.
_NO_APP = re.compile(r"art|dalvikvm.*|zygote(?:32|64)?|app_process(?:32|64)?|.*\.\.\..*")
_WALL_SECONDS = range(10**9, 4 * 10**9)
# No zone is further ahead, and a device's clock may be a little fast besides.
_MOST_AHEAD_NS = 2 * DAY_NS
_EPOCH = datetime.fromtimestamp(0, UTC)


class Header(NamedTuple):
    pid: str | None = None
    app: str | None = None


class Time(NamedTuple):
    time_ns: int | None = None
    clock: Clock = "none"
    is_zone_assumed: bool = False


def header_of(head: str) -> Header:
    for layout in _LAYOUTS:
        if found := layout.search(head):
            fields = found.groupdict()
            names = (fields.get("app") or "", fields.get("tag") or "")
            apps = (name for name in names if _APP_NAME.fullmatch(name) and not _NO_APP.fullmatch(name))
            return Header(fields.get("pid"), next(apps, None))
    return Header()


def time_of(head: str, written_ns: int | None, zone: tzinfo | None) -> Time:
    """`written_ns` is when the file was last written, and `zone` the one to assume; None is this host's."""
    # Whatever carried the log may have put a time of its own in front.
    if stamps := _CALENDAR.findall(head):
        return _calendar_time(stamps[-1], written_ns, zone)
    if not (found := _SECONDS.search(head)):
        return Time()
    seconds = int(found[1] or found[3])
    time_ns = seconds * SECOND_NS + int(found[2].ljust(9, "0") if found[2] else found[4])
    if seconds >= _WALL_SECONDS.stop:
        return Time()
    return Time(time_ns, "wall" if seconds in _WALL_SECONDS else "uptime")


def _calendar_time(stamp: tuple[str, ...], written_ns: int | None, zone: tzinfo | None) -> Time:
    year, *fields, fraction, offset = stamp
    month, day, hour, minute, second = map(int, fields)
    if year:
        years, latest_ns = range(int(year), int(year) - 1, -1), _WALL_SECONDS.stop * SECOND_NS
    elif written_ns is None:
        return Time()
    else:
        # The latest year that does not put the line after its file. A 29 February may lie eight years back.
        latest_ns = written_ns + _MOST_AHEAD_NS
        last_year = (_EPOCH + timedelta(seconds=latest_ns // SECOND_NS)).year
        years = range(last_year, last_year - 9, -1)
    for candidate in years:
        try:
            stated_zone = datetime.strptime(offset, "%z").tzinfo if offset else zone
            moment = datetime(candidate, month, day, hour, minute, second, tzinfo=stated_zone)
            time_ns = int(moment.timestamp()) * SECOND_NS + int(fraction.ljust(9, "0"))
        except ValueError, OverflowError:
            continue
        if 0 <= time_ns <= latest_ns:
            return Time(time_ns, "wall", is_zone_assumed=not offset)
    return Time()
