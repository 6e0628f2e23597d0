"""Generates eventlogs, for what Debian's GHC cannot record: other versions, and damage."""

import struct

GLOBAL = 0xFFFF
VARIABLE = None
END = b"\xff\xff"

# Payload layouts by event number, as in GHC's EventLogFormat.h.
GHC_7_0 = {1: "I", 2: "IH", 9: "", 10: "", 11: "", 12: "", 17: "H", 18: "IQH", 19: VARIABLE}
GHC_7_10 = GHC_7_0 | {2: "IHI", 29: VARIABLE, 31: VARIABLE, 34: "7Q", 43: "IQI", 45: "H"}
GHC_7_10 |= {49: "IQ", 50: "IQ", 51: "IQ", 52: "IH4Q", 53: "IH3QI2Q"}
GHC_8_2 = GHC_7_10 | {160: VARIABLE, 161: VARIABLE, 162: "Q", 163: VARIABLE, 164: VARIABLE}
GHC_9_0 = GHC_8_2 | {53: "IH3QI3Q", 165: "Q", 166: "QQ", 200: "", 202: "", 203: "", 205: "", 207: "B3I"}
GHC_9_10 = GHC_9_0 | {91: "IQ", 169: VARIABLE, 207: "H3I"}


class Writer:
    def __init__(self, layouts):
        self.layouts = layouts

    def header(self):
        types = (
            struct.pack(">4sHhI4sI4s", b"etb", tag, self._size(layout), 4, b"name", 0, b"ete")
            for tag, layout in self.layouts.items()
        )
        return b"hdrbhetb" + b"".join(types) + b"hetehdredatb"

    def _size(self, layout):
        return -1 if layout is VARIABLE else struct.calcsize(">" + layout)

    def record(self, tag, time_ns, *fields):
        """Fields that are left out are 0. A record of variable size takes its payload."""
        prefix, layout = struct.pack(">HQ", tag, time_ns), self.layouts[tag]
        if layout is VARIABLE:
            return prefix + struct.pack(">H", len(fields[0])) + fields[0]
        zeros = struct.unpack(">" + layout, bytes(self._size(layout)))
        return prefix + struct.pack(">" + layout, *fields, *zeros[len(fields) :])

    def block(self, capability, *records):
        body = b"".join(records)
        return self.record(18, 0, 24 + len(body), 0, capability) + body

    def log(self, *blocks):
        return self.header() + b"".join(blocks) + END

    def collection(self, start_ns, end_ns, generation=0, live_bytes=None, wait_ns=10):
        """As its leader logs it."""
        after = [self.record(50, end_ns, 0, 1 << 20)]
        if live_bytes is not None:
            after.insert(0 if 160 in self.layouts else 1, self.record(51, end_ns, 0, live_bytes))
        during = [self.record(9, start_ns), self.record(53, end_ns, 0, generation, 100, 20, 3)]
        return b"".join([self.record(12, start_ns - wait_ns), *during, self.record(10, end_ns), *after])

    def band(self, name, size_bytes):
        return self.record(164, 0, struct.pack(">xQ", size_bytes) + name + b"\0")

    def stack_band(self, stack, size_bytes):
        return self.record(163, 0, struct.pack(f">xQB{len(stack)}I", size_bytes, len(stack), *stack))
