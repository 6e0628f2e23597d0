"""Events grouped as they travel: by process, and by the stretch of their source that they came from."""

from collections import defaultdict
from hashlib import blake2b
from typing import Any, NamedTuple

from heapwatch_schemas.events import Event

# Labels that change how a process's figures must be shown.
BIASED_LABEL = "heapwatch.biased"
SYNTHETIC_LABEL = "heapwatch.synthetic"

# Values up to here are exact in JSON, and a thousand of them add up within 64 bits.
MAX_VALUE = 2**53
MAX_LABEL_BYTES = 1024
MAX_PROCESS_LABELS = 64


def stable_id(*parts: str | int) -> int:
    """A non-negative 63-bit id that is the same for the same parts on every machine."""
    digest = blake2b("\0".join(map(str, parts)).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


class Process(NamedTuple):
    """See `avro/Process.avsc`."""

    id: int
    runtime: str
    service: str
    version: str
    host: str
    labels: dict[str, str]


# Owns the losses that belong to no watched process. It is not one of the fleet's processes.
PIPELINE = Process(0, "heapwatch", "heapwatch", "", "", {})


class Batch(NamedTuple):
    """See `avro/Batch.avsc`. Every event's position is above `after` and at most `through`."""

    process: Process
    segment: int
    after: int
    through: int
    events: list[Event]

    def events_by_type(self) -> dict[str, list[Event]]:
        by_type: dict[type, list[Event]] = defaultdict(list)
        for event in self.events:
            by_type[type(event)].append(event)
        return {event_type.__name__: events for event_type, events in by_type.items()}

    def as_record(self) -> dict[str, Any]:
        return {
            "process": self.process._asdict(),
            "segment": self.segment,
            "after": self.after,
            "through": self.through,
        } | {name: [event._asdict() for event in events] for name, events in self.events_by_type().items()}
