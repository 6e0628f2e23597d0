"""The demo's fleet. Each member replays one recording, and starts again as a new process when it ends."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from heapwatch.demo import DEMO_LABEL
from heapwatch.demo.tapes import RUN_NS, tape, time_of
from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.envelope import Batch, Process, stable_id


class Member(NamedTuple):
    service: str
    version: str
    recording: str
    # How long it has run when the demo begins. Sick twins are far apart, so that one is always far gone.
    age_seconds: int


MEMBERS = (
    *(Member("checkout", "2.3.0", "jvm-healthy", age) for age in (1290, 1255, 1210)),
    *(Member("checkout", "2.4.0", "jvm-leak", age) for age in (1190, 500)),
    *(Member("catalog", "5.1.2", "jvm-healthy", age) for age in (1275, 1230, 1185, 1140)),
    Member("catalog", "5.1.2", "jvm-explicit", 1160),
    *(Member("search", "1.9.0", "jvm-promote", age) for age in (1220, 640)),
    *(Member("accounts", "3.0.4", "jvm-healthy", age) for age in (1265, 1125)),
    *(Member("pricing", "0.12.1", "ghc-healthy", age) for age in (1245, 1135)),
    *(Member("ledger", "0.8.0", "ghc-leak", age) for age in (1180, 480)),
    *(Member("risk", "1.1.0", "ghc-sparks", age) for age in (1200, 700)),
    *(Member("chat", "7.2.0", "beam-healthy", age) for age in (1280, 1150)),
    *(Member("presence", "4.0.1", "beam-fragment", age) for age in (1170, 620)),
    *(Member("shop-app", "11.2", "art-healthy", age) for age in (1240, 1130)),
    *(Member("courier-app", "6.0", "art-leaking", age) for age in (1175, 560)),
)
_HOSTS = 6


class DemoFleet:
    """A live source. Its events depend only on `began_ns`, so a demo that is started again repeats none."""

    def __init__(self, began_ns: int) -> None:
        self._began_ns = began_ns
        self._played_ns = 0

    def poll(self, now_ns: int) -> Iterator[Batch]:
        from_ns = max(self._played_ns, now_ns - RUN_NS)
        for number, member in enumerate(MEMBERS):
            first_ns = self._began_ns - member.age_seconds * SECOND_NS
            for start_ns in range(first_ns + max(from_ns - first_ns, 0) // RUN_NS * RUN_NS, now_ns, RUN_NS):
                yield from _played(number, start_ns, self._played_ns, now_ns)
        self._played_ns = max(self._played_ns, now_ns)


def _played(number: int, start_ns: int, after_ns: int, through_ns: int) -> Iterator[Batch]:
    """The events of one run of one member in a stretch of time, which is also their position."""
    member = MEMBERS[number]
    runtime, labels, events = tape(member.recording)
    first, end = (bisect_right(events, time_ns - start_ns, key=time_of) for time_ns in (after_ns, through_ns))
    due = [
        event._replace(position=start_ns + time_of(event), time=start_ns + time_of(event), clock="wall")
        for event in events[first:end]
    ]
    if due:
        process_id = stable_id(DEMO_LABEL, number, start_ns)
        host = f"demo-phone-{number}" if runtime == "art" else f"demo-host-{number % _HOSTS + 1}"
        own = {
            DEMO_LABEL: member.recording,
            "service.instance.id": f"{member.service}-{process_id % 16**5:05x}",
        }
        process = Process(process_id, runtime, member.service, member.version, host, labels | own)
        yield Batch(process, process_id, after_ns, through_ns, due)
