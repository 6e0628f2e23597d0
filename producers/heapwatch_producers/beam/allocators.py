"""Turns what `erlang:system_info({allocator, _})` and `erlang:memory()` return into events.

Terms are plain values here: an atom is a str, a string is bytes, and a map is a list of pairs.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import CarrierStat, Clock, Event, GenerationStat, HeapFloor

Term = Any

KINDS = ("mbcs", "mbcs_pool", "sbcs")
ALLOCATOR_NAME = re.compile(r"[a-z_]{1,40}_alloc")
DISABLED_ADVICE = "The node's allocators are off, so most memory is in no carrier: start it without +Mea min."

_SYSTEM_PARTS = ("atom", "binary", "code", "ets")
_MAX_INSTANCE = 2**31 - 1


class DamagedTermError(ValueError):
    """The input is no term, or not one that a node would give."""


class Sample(NamedTuple):
    """What the events of one snapshot share."""

    position: int
    time: int | None
    clock: Clock
    sample_id: int


class Instance(NamedTuple):
    allocator: str
    number: int | None
    sections: Mapping[str, Term]


def properties(term: Term) -> dict[str, Term]:
    """Each tuple's first value by its key. In `{Key, Now, MaxSinceLastCall, Max}` that is the present one."""
    if not isinstance(term, list):
        return {}
    return {item[0]: item[1] for item in term if type(item) is tuple and item[1:] and type(item[0]) is str}


def instances(term: Term, allocator: str | None = None, number: int | None = None) -> Iterator[Instance]:
    """Every allocator instance in a term, however it is wrapped."""
    match term:
        case tuple(("instance", int(number), list(info))):
            yield from instances(info, allocator, number)
        case tuple((tuple((str(allocator), int(number))), list(info))):  # as recon_alloc saves it
            yield from instances(info, allocator, number)
        case tuple((str(name), list(info))) if ALLOCATOR_NAME.fullmatch(name):
            yield from instances(info, name)
        case list() if "mbcs" in (sections := properties(term)):
            # Asked for one allocator, a node names it only as the first of its calls.
            allocator = allocator or next(iter(properties(sections.get("calls"))), "unknown_alloc")
            if not ALLOCATOR_NAME.fullmatch(allocator) or not 0 <= (number or 0) <= _MAX_INSTANCE:
                raise DamagedTermError
            yield Instance(allocator, number, sections)
        case list() | tuple():
            for item in term:
                yield from instances(item, allocator)


def advice_on(found: Iterable[Instance]) -> str | None:
    """For a snapshot of all allocators. These few stay on whatever the flags say."""
    names = {instance.allocator for instance in found if "mbcs" in instance.sections}
    return DISABLED_ADVICE if names <= {"literal_alloc", "exec_alloc", "temp_alloc"} else None


def carrier_stats(instance: Instance, sample: Sample) -> list[Event]:
    return [
        CarrierStat(
            *sample,
            instance.allocator,
            instance.number,
            kind,
            quantity(figures.get("carriers")),
            quantity(figures.get("carriers_size")),
            *_blocks(instance.allocator, figures),
        )
        for kind in KINDS
        if (figures := properties(instance.sections.get(kind)))
    ]


def _blocks(allocator: str, figures: Mapping[str, Term]) -> tuple[int | None, ...]:
    """The count and size of all blocks, then of the foreign ones. Carriers move between allocator types."""
    if isinstance(figures.get("blocks"), list):
        by_type = {name: properties(found) for name, found in properties(figures["blocks"]).items()}
        every = list(by_type.values())
        foreign = [found for name, found in by_type.items() if name != allocator]
        return tuple(_total(group, key) for group in (every, foreign) for key in ("count", "size"))
    # Before OTP 23, only the pool tells of foreign blocks, and leaves them out of its own figures.
    keys = ("blocks", "blocks_size")
    if "foreign_blocks" not in figures:
        return *(quantity(figures.get(key)) for key in keys), None, None
    foreign = [properties(found) for found in properties(figures["foreign_blocks"]).values()]
    return tuple(_total(group, key) for group in ([dict(figures), *foreign], foreign) for key in keys)


def _total(groups: list[dict[str, Term]], key: str) -> int | None:
    values = [quantity(group.get(key)) for group in groups]
    return None if None in values else quantity(sum(filter(None, values)))


def quantity(term: Term) -> int | None:
    if term is not None and not (type(term) is int and 0 <= term <= MAX_VALUE):
        raise DamagedTermError
    return term


def memory_stats(memory: Mapping[str, Term], sample: Sample) -> list[Event]:
    """Parts that do not overlap. The total includes garbage, so it is an upper bound on what is live."""
    parts = {name: size for name in ("processes", *_SYSTEM_PARTS) if (size := quantity(memory.get(name)))}
    total = quantity(memory.get("total"))
    if total is None or "processes" not in parts:
        return []
    parts["other"] = max(total - sum(parts.values()), 0)
    events: list[Event] = [
        GenerationStat(*sample, name, quantity(memory.get(f"{name}_used", size)), capacity_bytes=size)
        for name, size in parts.items()
    ]
    return [*events, HeapFloor(*sample[:3], total, None, "upper_bound")]
