"""The formats that GHC's runtime writes."""

from heapwatch_producers.ghc import summary
from heapwatch_producers.reading.reader import Format, TextFormat

FORMATS: list[Format] = [
    TextFormat("GHC statistics", "ghc", summary.SIGNATURE, summary.SummaryReader),
]
