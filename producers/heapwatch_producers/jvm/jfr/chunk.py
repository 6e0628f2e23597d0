"""Cuts one chunk's bytes into flushes, as they arrive."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from heapwatch_producers.jvm.jfr.constants import Constants, checkpoint_body, read_constants
from heapwatch_producers.jvm.jfr.encoding import DAMAGE, HEADER_BYTES, MAGIC, Header, read_integer
from heapwatch_producers.jvm.jfr.schema import CHECKPOINT_ID, METADATA_ID, Schema, schema_of, skipper
from heapwatch_producers.reading.reader import UnreadableError

# What is held while a chunk's metadata, or the end of a record, is awaited. Chunks are 12 MB by default.
MAX_HELD_BYTES = 512 << 20
# A JDK's own is 0.1 MB.
_MAX_METADATA_BYTES = 8 << 20


class Flush(NamedTuple):
    """The wanted records that the JVM wrote in one go, which before JDK 14 is a whole chunk."""

    end: int
    records: list[tuple[str, Any]]
    constants: Constants
    damaged_records: int


class Chunk:
    """Any cut into pieces gives the same flushes, and so does a chunk that was finished in the meantime.

    Offsets count from the chunk's first byte. It is fed the bytes that follow its header.
    """

    def __init__(self, header: Header) -> None:
        self.header = header
        # The bytes that follow the chunk, once it has ended.
        self.rest: bytearray | None = None
        self._held = bytearray()
        self._held_from = self.flushed_through = HEADER_BYTES
        # How far the search for metadata has come. Without flushes, the header leads straight to it.
        self._searched_through = max(HEADER_BYTES, 0 if header.is_flushed else header.metadata_offset)
        self._metadata_end = 0
        self._schema: Schema | None = None
        self._constants: Constants = {}
        self._records: list[tuple[str, Any]] = []
        self._damaged_records = 0
        self._is_lost = False

    def feed(self, data: bytes | bytearray) -> Iterator[Flush]:
        self._held += data
        available = self._held_from + len(self._held)
        has_ended = self.header.is_finished and available >= self.header.size_bytes
        through = self.header.size_bytes if has_ended else available
        try:
            if not self._is_lost and (schema := self._schema or self._find_schema(through)):
                yield from self._flushes(schema, through)
        except DAMAGE:
            self._is_lost = True
        if has_ended or self._is_lost:
            is_whole = not self._is_lost and self._held_from == through
            self._drop(through - self._held_from)
            if has_ended:
                if self.flushed_through < through or not is_whole:
                    yield self._flush(through, is_whole=is_whole)
                self.rest = self._held
        if len(self._held) > MAX_HELD_BYTES:
            raise UnreadableError(f"a JFR chunk has no metadata or record end in {MAX_HELD_BYTES >> 20} MB")

    def cut_short(self) -> Flush:
        """No more will come. An open chunk is good as far as its last flush."""
        if self._schema and not self.header.is_finished and self.flushed_through >= self.header.size_bytes:
            self._records = []
            return self._flush(self.flushed_through, is_whole=True)
        return self._flush(self._held_from, is_whole=False)

    @property
    def has_metadata(self) -> bool:
        return self._schema is not None

    def _flush(self, end: int, *, is_whole: bool) -> Flush:
        flush = Flush(end, self._records, self._constants, self._damaged_records + (not is_whole))
        self._records, self._damaged_records, self.flushed_through = [], 0, end
        return flush

    def _drop(self, count: int) -> None:
        del self._held[:count]
        self._held_from += count

    def _record_at(self, offset: int, limit: int) -> tuple[int, int, int] | None:
        """A record's type, and where in what is held its fields begin and end; None if it is not all here."""
        try:
            size, start = read_integer(self._held, offset)
            type_id, start = read_integer(self._held, start)
        except IndexError:
            return None
        if offset + size < start:
            raise ValueError("smaller than its own size and type")
        return (type_id, start, offset + size) if offset + size <= limit else None

    def _find_schema(self, through: int) -> Schema | None:
        """The chunk's first metadata will do: later ones only add an application's own types."""
        skip, limit = skipper(frozenset([METADATA_ID])), through - self._held_from
        offset = self._searched_through - self._held_from
        while offset < limit:
            offset = skip(self._held, offset, limit).end()
            if not (record := self._record_at(offset, limit)):
                break
            type_id, start, offset = record
            if type_id == METADATA_ID:
                if offset - start > _MAX_METADATA_BYTES:
                    raise ValueError("too large")
                for _ in ("start", "duration", "id"):
                    _, start = read_integer(self._held, start)
                self._schema = schema_of(bytes(self._held[start:offset]))
                self._metadata_end = self._held_from + offset
                break
        self._searched_through = self._held_from + offset
        return self._schema

    def _flushes(self, schema: Schema, through: int) -> Iterator[Flush]:
        while not self._next_chunk_may_begin() and self._scan_to_flush(schema, through - self._held_from):
            yield self._flush(self._held_from, is_whole=True)

    def _next_chunk_may_begin(self) -> bool:
        """Where a chunk that was left open ends, only the next one's magic number tells."""
        if self.header.is_finished or not self.header.size_bytes <= self.flushed_through == self._held_from:
            return False
        if self._held.startswith(MAGIC):
            self.rest = self._held
        return MAGIC.startswith(self._held[: len(MAGIC)])

    def _scan_to_flush(self, schema: Schema, limit: int) -> bool:
        """Takes in whole records. Tells whether it stopped at the end of a flush."""
        held, skip, layouts, add = self._held, schema.skip, schema.layouts, self._records.append
        offset, ends_flush = 0, False
        while offset + 1 < limit and not ends_flush:
            size, type_id = held[offset], held[offset + 1]
            # Wanted records come in runs, and nearly all have one byte for the size and one for the type.
            if type_id in layouts and type_id < 0x80 and 1 < size < 0x80 and offset + size <= limit:
                start, offset = offset + 2, offset + size
            elif (skipped_to := skip(held, offset, limit).end()) > offset:
                offset = skipped_to
                continue
            elif record := self._record_at(offset, limit):
                type_id, start, offset = record
            else:
                break
            try:
                if type_id in layouts:
                    name, fields = layouts[type_id]
                    add((name, fields(held, start, offset)))
                elif type_id == CHECKPOINT_ID:
                    ends_flush = self._take_checkpoint(schema, start, offset)
            except DAMAGE:
                self._damaged_records += 1
        self._drop(offset)
        return ends_flush

    def _take_checkpoint(self, schema: Schema, start: int, end: int) -> bool:
        repeats_header, start = checkpoint_body(self._held, start)
        if start > end:
            raise ValueError("shorter than a checkpoint")
        # HotSpot writes all the fixed names in one checkpoint, so none is read after the one with the causes.
        if not repeats_header and "GCCause" in schema.pools.values() and "GCCause" not in self._constants:
            read_constants(schema, bytes(self._held[start:end]), self._constants)
        return repeats_header and self.header.is_flushed and self._held_from + end > self._metadata_end
