"""The formats that a BEAM node and its tools write."""

from heapwatch_producers.beam import crash_dump, lttng, saved_terms
from heapwatch_producers.reading.reader import BinaryFormat, FolderFormat, Format, TextFormat

FORMATS: list[Format] = [
    TextFormat("Erlang crash dump", "beam", crash_dump.SIGNATURE, crash_dump.CrashDumpReader),
    TextFormat("BEAM allocator terms", "beam", saved_terms.SIGNATURE, saved_terms.PrintedReader),
    BinaryFormat("BEAM allocator terms", "beam", saved_terms.MAGIC, saved_terms.ExternalReader),
    TextFormat("LTTng text", "beam", lttng.SIGNATURE, lttng.LttngReader),
    FolderFormat("LTTng trace", lttng.is_ctf_folder, lttng.ctf_text),
]
