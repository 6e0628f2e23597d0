"""Heap samples in the eventlog, with cost centres and info tables named."""

import re
import struct
from collections.abc import Mapping

from heapwatch_producers.ghc.census import Samples
from heapwatch_producers.ghc.eventlog.log import DAMAGED, Log
from heapwatch_producers.ghc.eventlog.records import Handler

HEAP_PROFILE_BEGIN, _COST_CENTRE, _SAMPLE_BEGIN, _STACK_BAND, _STRING_BAND, _SAMPLE_END = range(160, 166)
_BIOGRAPHICAL_SAMPLE_BEGIN, _INFO_TABLE = 166, 169

# Room for the info tables of a program several times the size of GHC.
MAX_NAME_BYTES = 512 << 20
_ENTRY_OVERHEAD_BYTES = 130

_ADDRESS = re.compile(rb"0x[0-9a-f]{1,16}|[0-9A-Fa-f]{16}")
_BAND_PREFIX = struct.Struct(">xQ")
_MAX_TYPE_BYTES = 80


class HeapProfile:
    def __init__(self, log: Log, payload_bytes: Mapping[int, int]) -> None:
        self._log = log
        self._samples = Samples(log.output)
        # GHC 8.2 to 8.8 leave a sample to be ended by the next one, or by the end of the data.
        self._marks_ends = _SAMPLE_END in payload_bytes
        self._cost_centres: dict[int, bytes] = {}
        self._info_tables: dict[int, bytes] = {}
        self._name_bytes = 0
        self.handlers = {
            _COST_CENTRE: Handler(self._name_cost_centre, None),
            _INFO_TABLE: Handler(self._name_info_table, None),
            _SAMPLE_BEGIN: Handler(self._begin),
            _BIOGRAPHICAL_SAMPLE_BEGIN: Handler(self._begin_biographical, "8xQ"),
            _STACK_BAND: Handler(self._add_stack, None),
            _STRING_BAND: Handler(self._add_string, None),
            _SAMPLE_END: Handler(lambda position, uptime_ns: self._samples.end(position)),
        }

    def spoil_open_sample(self) -> None:
        if self._samples.is_open:
            self._samples.spoil()

    def end_unmarked_sample(self, position: int) -> None:
        if not self._marks_ends:
            self._samples.end(position)

    def _begin(self, position: int, uptime_ns: int) -> None:
        self.end_unmarked_sample(position)
        self._samples.begin(position, self._log.epoch_ns + uptime_ns, self._log.clock)

    def _begin_biographical(self, position: int, written_ns: int, uptime_ns: int) -> None:
        """These are all written at exit, each with the time at which it was taken."""
        self._begin(position, min(uptime_ns, written_ns))

    def _add_string(self, position: int, uptime_ns: int, payload: bytes) -> None:
        name = payload[_BAND_PREFIX.size :].partition(b"\0")[0]
        if self._info_tables and _ADDRESS.fullmatch(name):
            name = self._info_tables.get(int(name, 16), name)
        self._add(name, payload)

    def _add_stack(self, position: int, uptime_ns: int, payload: bytes) -> None:
        """Innermost first and without MAIN, as in a `.hp` file."""
        stack = payload[_BAND_PREFIX.size + 1 :]
        numbers = struct.unpack_from(f">{len(stack) // 4}I", stack)
        names = (self._cost_centres.get(number) or b"%d" % number for number in numbers[:255])
        self._add(b"/".join(name[:256] for name in names) or b"MAIN", payload)

    def _add(self, name: bytes, payload: bytes) -> None:
        if len(payload) < _BAND_PREFIX.size:
            self._samples.spoil()
        else:
            self._samples.add(name.decode(errors="replace"), _BAND_PREFIX.unpack_from(payload)[0])

    def _name_cost_centre(self, position: int, uptime_ns: int, payload: bytes) -> None:
        texts = payload[4:].split(b"\0", 2)
        if len(texts) < 3:
            self._log.output.skip(position, DAMAGED)
            return
        label, module, _ = texts
        self._keep(position, self._cost_centres, payload[:4], module + b".CAF" if label == b"CAF" else label)

    def _name_info_table(self, position: int, uptime_ns: int, payload: bytes) -> None:
        texts = payload[8:].split(b"\0", 6)
        if len(texts) < 6:
            self._log.output.skip(position, DAMAGED)
            return
        table, _, type_name, label, module, location = texts[:6]
        name = module + b"." + (label or table)
        if type_name:
            name += b" :: " + type_name[:_MAX_TYPE_BYTES]
        if location.strip(b":"):
            name += b" at " + location
        self._keep(position, self._info_tables, payload[:8], name)

    def _keep(self, position: int, names: dict[int, bytes], key: bytes, name: bytes) -> None:
        had_room = self._name_bytes <= MAX_NAME_BYTES
        self._name_bytes += len(name) + _ENTRY_OVERHEAD_BYTES
        if self._name_bytes <= MAX_NAME_BYTES:
            names[int.from_bytes(key)] = name
        elif had_room:
            self._log.output.skip(
                position, "too many names in a GHC eventlog: later bands keep their numbers"
            )
