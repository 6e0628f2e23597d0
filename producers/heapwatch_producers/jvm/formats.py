"""The formats that JVMs write."""

from heapwatch_producers.jvm import unified
from heapwatch_producers.reading.reader import Format, TextFormat

FORMATS: list[Format] = [
    TextFormat("unified GC log", "jvm", unified.SIGNATURE, unified.UnifiedLogReader),
]
