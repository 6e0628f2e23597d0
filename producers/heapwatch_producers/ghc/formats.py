"""The formats that GHC's runtime writes."""

from heapwatch_producers.ghc import heap_profile, statistics
from heapwatch_producers.ghc.eventlog import reader as eventlog
from heapwatch_producers.reading.reader import BinaryFormat, Format, TextFormat

EVENTLOG = BinaryFormat("GHC eventlog", "ghc", eventlog.MAGIC, eventlog.EventlogReader)
PROFILE = TextFormat("GHC heap profile", "ghc", heap_profile.SIGNATURE, heap_profile.HeapProfileReader)
STATISTICS = TextFormat("GHC statistics", "ghc", statistics.SIGNATURE, statistics.StatisticsReader)

FORMATS: list[Format] = [EVENTLOG, PROFILE, STATISTICS]
