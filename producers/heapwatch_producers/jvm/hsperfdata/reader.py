"""Reads a saved hsperfdata file: one reading, whose totals cover the JVM's whole life."""

import re

from heapwatch_producers.jvm.hsperfdata.counters import MAGIC, PROLOGUE_BYTES, Counters, Prologue
from heapwatch_producers.jvm.hsperfdata.readings import AgeTables, Reading
from heapwatch_producers.jvm.naming import service_of_command
from heapwatch_producers.reading.reader import BinaryFormat, Output, Stamp

UNIFIED_FLAG = "-Xlog:gc*,gc+age=trace,safepoint:file=gc.log:time,level,tags"
LEGACY_FLAGS = "-Xloggc:gc.log -XX:+PrintGCDetails -XX:+PrintGCDateStamps -XX:+PrintTenuringDistribution"
DAMAGED = "damaged or unfinished hsperfdata"


def pause_advice(version: str | None) -> str:
    flags = LEGACY_FLAGS if version and version.startswith("1.") else UNIFIED_FLAG
    return (
        f"Single pauses are unknown, as hsperfdata has only totals. To see them, start the JVM with {flags}"
    )


class SavedCountersReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._data = bytearray()
        self._is_read = False

    def feed(self, piece: bytes, offset: int) -> None:
        if self._is_read:
            return
        self._data += piece
        if len(self._data) < PROLOGUE_BYTES:
            return
        position = PROLOGUE_BYTES
        try:
            prologue = Prologue.read(bytes(self._data[:PROLOGUE_BYTES]))
            position = prologue.used_bytes
            if len(self._data) < position:
                return
            self._read(prologue, bytes(self._data[:position]))
        except ValueError:
            self._output.skip(position, DAMAGED)
        self._is_read = True

    def finish(self, position: int) -> None:
        if not self._is_read:
            self._output.skip(position, DAMAGED)

    def _read(self, prologue: Prologue, data: bytes) -> None:
        counters, output = Counters(prologue, data), self._output
        reading = Reading(counters.numbers(data), counters.texts)
        if not 0 < reading.started_ns < 2**62:
            raise ValueError("no start time")
        stamp: Stamp = len(data), reading.started_ns + reading.uptime_ns, "wall"
        output.origin.service = service_of_command(counters.texts.get("sun.rt.javaCommand", ""))
        output.advice = pause_advice(reading.version)
        output.emit(reading.info(stamp, reading.uptime_ns))
        output.events += reading.totals(stamp, None)
        output.events += reading.heap(stamp, is_fresh=False)
        output.events += AgeTables().events(stamp, reading)


FORMAT = BinaryFormat("hsperfdata", "jvm", re.compile(re.escape(MAGIC)), SavedCountersReader)
