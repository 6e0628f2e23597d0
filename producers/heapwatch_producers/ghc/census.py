"""Gathers heap samples, from whichever channel, and reports only whole ones."""

from heapwatch_producers.ghc.names import band_name
from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import Clock, HeapCensus

# A profile of GHC itself by info table has tens of thousands.
MAX_BANDS = 500_000

_DAMAGED = "damaged GHC heap sample"


class Samples:
    """A sample with a band missing would show memory that was freed, so it is dropped whole."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._sample_id = 0
        self._time_ns = 0
        self._clock: Clock = "none"
        self._bands: list[tuple[str, int]] = []
        self._is_spoilt = False
        self.is_open = False

    def begin(self, position: int, time_ns: int, clock: Clock) -> None:
        if self.is_open:
            self._output.skip(position, _DAMAGED)
        self._time_ns, self._clock = time_ns, clock
        self._bands, self._is_spoilt, self.is_open = [], False, True

    def add(self, band: str, size_bytes: int) -> None:
        if self.is_open and size_bytes <= MAX_VALUE and len(self._bands) < MAX_BANDS:
            self._bands.append((band_name(band), size_bytes))
        else:
            self.spoil()

    def spoil(self) -> None:
        self._is_spoilt = True

    def end(self, position: int) -> None:
        if self._is_spoilt:
            self._output.skip(position, _DAMAGED)
        elif self._bands:
            self._sample_id += 1
            shared = position, self._time_ns, self._clock, self._sample_id
            mutator_ns = self._time_ns if self._clock == "mutator" else None
            for band, size_bytes in self._bands:
                self._output.emit(HeapCensus(*shared, band, size_bytes, mutator_ns))
        self._bands, self._is_spoilt, self.is_open = [], False, False
