"""Holds a stopped role's history against the log writer's account."""

import time
from collections import Counter, defaultdict

import duckdb

from tests.chaos.logs import DAY_NS, expected_windows


def _stored(folder):
    with duckdb.connect(folder / "history.duckdb", read_only=True) as history:
        pauses = history.execute(
            """SELECT host, future, start_ns, width_ns, count, sum, buckets, bucket_counts
            FROM windows JOIN processes ON id = process_id WHERE metric = 'GcPause.duration_ns'"""
        ).fetchall()
        [(age_bytes,)] = history.execute(
            "SELECT sum(sum) FROM windows WHERE metric = 'TenuringDistribution.size_bytes'"
        ).fetchall()
        [(service_pauses,)] = history.execute(
            "SELECT sum(count) FROM service_windows WHERE metric = 'GcPause.duration_ns'"
        ).fetchall()
    return pauses, age_bytes, service_pauses


def differences(folder, writer, *, by_host):
    """Each window's count, sum and histogram, at the widest width that the history keeps for its day."""
    rows, age_bytes, service_pauses = _stored(folder)
    yesterday_ends_ns = time.time_ns() - DAY_NS // 2
    widths_ns = defaultdict(lambda: 1)
    for _, _, start_ns, width_ns, *_ in rows:
        widths_ns[start_ns < yesterday_ends_ns] = max(widths_ns[start_ns < yesterday_ends_ns], width_ns)

    def window_of(host, time_ns, future):
        width_ns = widths_ns[time_ns < yesterday_ends_ns]
        return host if by_host else "", "future" if future else time_ns // width_ns * width_ns

    expected = expected_windows(
        writer.pauses, lambda host, time_ns: window_of(host, time_ns, host == "ahead")
    )
    found = defaultdict(lambda: (0, 0, Counter()))
    for host, future, start_ns, _, count, total, buckets, bucket_counts in rows:
        counted, summed, histogram = found[window := window_of(host, start_ns, future)]
        found[window] = (
            counted + count,
            summed + total,
            histogram + Counter(dict(zip(buckets, bucket_counts, strict=True))),
        )
    for window in expected.keys() | found.keys():
        if expected.get(window) != found.get(window):
            yield f"{window}: expected {expected.get(window)}, found {found.get(window)}"
    if age_bytes != writer.age_bytes.total():
        yield f"bytes by age: expected {writer.age_bytes.total()}, found {age_bytes}"
    if service_pauses != (timely := sum(host != "ahead" for host, _, _ in writer.pauses)):
        yield f"pauses in service figures: expected {timely}, found {service_pauses}"
