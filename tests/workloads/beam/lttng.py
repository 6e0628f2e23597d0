"""Generates what an LTTng build of the emulator traces, since none is packaged. Not a recording."""

import struct

_STATISTICS = [
    f"{kind}_{name}"
    for kind in ("mbc", "sbc")
    for name in ("carriers", "carriers_size", "blocks", "blocks_size")
]
_CARRIER, _HEAPS = ["type", "instance", "size"], ["heap", "old_heap"]
FIELDS = {
    "otp:carrier_create": _CARRIER + _STATISTICS,
    "otp:carrier_destroy": _CARRIER + _STATISTICS,
    "otp:carrier_pool_put": _CARRIER,
    "otp:carrier_pool_get": _CARRIER,
    **{f"dyntrace:gc_{kind}_start": ["pid", "need", *_HEAPS] for kind in ("minor", "major")},
    **{f"dyntrace:gc_{kind}_end": ["pid", "reclaimed", *_HEAPS] for kind in ("minor", "major")},
}
_PREAMBLE = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; signed = false; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
env { hostname = "generated"; };
clock { name = "monotonic"; freq = 1000000000; offset = 0; absolute = true; };
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := stamp;
stream {
  packet.context := struct {
    stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size; u64 events_discarded;
  };
  event.header := struct { u64 id; stamp timestamp; };
  event.context := struct { u64 _vpid; };
};
"""


def write_ctf(folder, events, discarded=0):
    """`events` are (nanoseconds since 1970, operating system pid, name, values)."""
    folder.mkdir(parents=True)
    metadata = _PREAMBLE
    for number, (name, fields) in enumerate(FIELDS.items()):
        declared = "".join(
            f"{'string' if field in ('type', 'pid') else 'u64'} _{field}; " for field in fields
        )
        metadata += (
            f'event {{ name = "org_erlang_{name}"; id = {number}; fields := struct {{ {declared}}}; }};\n'
        )
    (folder / "metadata").write_text(metadata)
    body = bytearray()
    for time_ns, pid, name, values in events:
        body += struct.pack("<3Q", list(FIELDS).index(name), time_ns, pid)
        body += b"".join(v.encode() + b"\0" if isinstance(v, str) else struct.pack("<Q", v) for v in values)
    first_ns, last_ns, bits = events[0][0], events[-1][0], (40 + len(body)) * 8
    packets = struct.pack("<5Q", first_ns, last_ns, bits, bits, 0) + body
    (folder / "channel_0").write_bytes(
        packets + struct.pack("<5Q", last_ns, last_ns + 1, 320, 320, discarded)
    )
