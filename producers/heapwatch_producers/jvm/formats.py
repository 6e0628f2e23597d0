"""The formats that JVMs write."""

from functools import partial

from heapwatch_producers.jvm.hsperfdata import reader as hsperfdata
from heapwatch_producers.jvm.jfr import reader as jfr
from heapwatch_producers.jvm.logs import legacy, unified
from heapwatch_producers.jvm.logs.reader import GcLogReader
from heapwatch_producers.reading.reader import Format, TextFormat

FORMATS: list[Format] = [
    TextFormat("unified GC log", "jvm", unified.SIGNATURE, partial(GcLogReader, "unified"), is_rotated=True),
    TextFormat("legacy GC log", "jvm", legacy.SIGNATURE, partial(GcLogReader, "legacy"), is_rotated=True),
    jfr.FORMAT,
    jfr.REPOSITORY_FORMAT,
    hsperfdata.FORMAT,
]
