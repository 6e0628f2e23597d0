"""LTTng's carrier and collection events, as babeltrace2 prints them."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_producers.reading.reader import Listing, Origin, Output, Stamp, UnreadableError
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import AllocStat, CarrierActivity, CarrierStat, Clock, GcCycle

SIGNATURE = re.compile(r"org_erlang_(?:otp|dyntrace):\w+[:,] ")

_LOSS = r"Tracer (?:discarded|lost) (?P<lost>\d{1,15}) (?P<unit>event|packet)"
_RECORD = re.compile(
    r"org_erlang_(?:otp|dyntrace):(?P<name>carrier_\w+|gc_m(?:in|aj)or_\w+)(?P<fields>.*)\n"
    rf"|{_LOSS}.*\n"
)
_TIME = re.compile(
    r"(?:\[|timestamp = )(?:(\d{4}-\d\d-\d\d) )?(?:(\d\d):(\d\d):)?(\d{1,10})[.,](\d{9})\]?,?"
    r"(?: \(\+[\d?.,]+\))? ?([\w.-]{1,255}(?=[ :]))?",
    re.ASCII,
)
_FIELD = re.compile(r'\b(\w++) = "?([\w<>.]{1,64}+)', re.ASCII)
_ACTIONS = {
    "carrier_create": "create",
    "carrier_destroy": "destroy",
    "carrier_pool_put": "abandon",
    "carrier_pool_get": "search",
}
_FIGURES = ("carriers", "carriers_size", "blocks", "blocks_size")
# The text does not give the word size.
_WORD_BYTES = 8
# No more collections run at once than there are schedulers. The rest lost their end.
_MAX_OPEN_COLLECTIONS = 10_000
# LTTng writes its metadata in packets with a magic number, in either byte order, or else as text.
_METADATA_MAGICS = b"\x57\x1d\xd1\x75", b"\x75\xd1\x1d\x57", b"/* CTF", b"\x1e{"
_NO_TIME_ADVICE = "The trace was printed without its time stamps: use babeltrace2 --clock-seconds."


class LttngReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._origins: dict[str, Origin] = {}
        self._started: dict[tuple[Origin, str, str], int] = {}
        self._latest_ns: int | None = None

    def feed(self, piece: str, offset: int) -> None:
        for record in _RECORD.finditer(piece):
            position = offset + record.end()
            if record["lost"]:
                self._output.skip(position, f"{record['unit']}s lost by LTTng", int(record["lost"]))
                continue
            try:
                self._take(record, piece[piece.rfind("\n", 0, record.start()) + 1 : record.start()], position)
            except KeyError, ValueError, OverflowError:
                self._output.skip(position, "damaged LTTng event")

    def finish(self, position: int) -> None:
        """A collection that has not ended has no duration to report."""

    def _take(self, record: re.Match[str], head: str, position: int) -> None:
        if not record["fields"].rstrip().endswith("}"):
            raise ValueError
        fields = dict(_FIELD.findall(record["fields"]))
        time = _TIME.search(head)
        self._switch(time[6] if time else None, fields.get("vpid"))
        stamp: Stamp = (position, *self._time(time)) if time else (position, None, "none")
        if record["name"].startswith("gc_"):
            self._collection(record["name"], fields, stamp)
        else:
            self._carrier(_ACTIONS[record["name"]], fields, stamp)

    def _switch(self, host: str | None, pid: str | None) -> None:
        key = f"{host}:{pid}"
        if key not in self._origins:
            self._origins[key] = Origin(key, labels={"process.pid": pid} if pid else {})
        self._output.switch(self._origins[key])

    def _time(self, time: re.Match[str]) -> tuple[int, Clock]:
        date, hours, minutes, seconds, fraction, _ = time.groups()
        time_ns = ((int(hours or 0) * 60 + int(minutes or 0)) * 60 + int(seconds)) * SECOND_NS + int(fraction)
        if hours is None:
            return _within(time_ns, 2**62), "wall"
        # These forms are in the zone of whoever printed them, which they do not name.
        if date:
            time_ns += (datetime.fromisoformat(date) - datetime(1970, 1, 1)).days * DAY_NS
        elif self._latest_ns is not None:
            time_ns += max(round((self._latest_ns - time_ns) / DAY_NS), 0) * DAY_NS
        self._latest_ns = _within(time_ns, 2**62)
        return time_ns, "uptime"

    def _carrier(self, action: str, fields: dict[str, str], stamp: Stamp) -> None:
        allocator, instance = fields["type"], _within(int(fields["instance"]), 2**31 - 1)
        activity = CarrierActivity(*stamp, allocator, action, _within(int(fields["size"])))
        kinds = ("mbc", "sbc") if action in ("create", "destroy") else ()
        figures = {kind: [_within(int(fields[f"{kind}_{name}"])) for name in _FIGURES] for kind in kinds}
        self._output.emit(activity)
        for kind, (carriers, carrier_bytes, blocks, block_bytes) in figures.items():
            row = (*stamp, 0, allocator, instance, f"{kind}s", carriers, carrier_bytes, blocks, block_bytes)
            self._output.emit(CarrierStat(*row, lone_instance=instance))

    def _collection(self, name: str, fields: dict[str, str], stamp: Stamp) -> None:
        _, kind, edge = name.split("_")
        key, time_ns = (self._output.origin, fields["pid"], kind), stamp[1]
        if edge == "end":
            reclaimed_bytes = _within(int(fields["reclaimed"]) * _WORD_BYTES)
            self._output.emit(AllocStat(*stamp, gc_count=1, reclaimed_bytes=reclaimed_bytes))
        if time_ns is None:
            self._output.advice = _NO_TIME_ADVICE
        elif edge == "start":
            if len(self._started) >= _MAX_OPEN_COLLECTIONS:
                self._started.clear()
            self._started[key] = time_ns
        elif key in self._started:
            self._output.emit(GcCycle(*stamp, _within(time_ns - self._started.pop(key)), kind))
        else:
            self._output.skip(stamp[0], "collection without its start")


def _within(value: int, most: int = MAX_VALUE) -> int:
    if not 0 <= value <= most:
        raise ValueError
    return value


def is_ctf_folder(folder: Listing) -> bool:
    return "metadata" in folder.entries and folder.head("metadata").startswith(_METADATA_MAGICS)


def ctf_text(folder: Path) -> Iterator[bytes]:
    """What babeltrace2 prints, then its counts of the events that the tracer dropped."""
    command = ["babeltrace2", "--color=never", "--clock-seconds", "--no-delta", str(folder.absolute())]
    with tempfile.TemporaryFile() as warnings:
        try:
            babeltrace = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=warnings)
        except FileNotFoundError:
            raise UnreadableError("a CTF trace, which needs babeltrace2: install it") from None
        with babeltrace:
            assert babeltrace.stdout
            yield from iter(partial(babeltrace.stdout.read, 1 << 20), b"")
        warnings.seek(0)
        yield from (loss[0] + b"\n" for line in warnings if (loss := re.search(_LOSS.encode(), line)))
    if babeltrace.returncode:
        raise UnreadableError("a damaged CTF trace: run babeltrace2 on it to see where")
