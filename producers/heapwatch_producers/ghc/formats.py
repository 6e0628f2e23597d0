"""The formats that GHC's runtime writes."""

from heapwatch_producers.ghc import heap_profile, statistics
from heapwatch_producers.ghc.eventlog import reader as eventlog
from heapwatch_producers.reading.reader import BinaryFormat, Format, TextFormat

FORMATS: list[Format] = [
    BinaryFormat("GHC eventlog", "ghc", eventlog.MAGIC, eventlog.EventlogReader),
    TextFormat("GHC heap profile", "ghc", heap_profile.SIGNATURE, heap_profile.HeapProfileReader),
    TextFormat("GHC statistics", "ghc", statistics.SIGNATURE, statistics.StatisticsReader),
]
