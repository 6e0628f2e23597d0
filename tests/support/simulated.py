"""Simulated processes, as histories for the rules to judge."""

import math
import random

from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_core.clock import SECOND_NS
from heapwatch_sinks.history.store import History
from tests.support.samples import MIDNIGHT_NS, Sample, labels, part_of, process

MIB = 2**20
HOUR, DAY = 3600, 86400
SHOP = process(1)


def at(seconds):
    return MIDNIGHT_NS + round(seconds * SECOND_NS)


def sample(metric, seconds, value, owner=SHOP, **label_values):
    return Sample(owner, metric, at(seconds), round(value), labels(**label_values))


def pause(seconds, milliseconds, owner=SHOP, kind="young", **label_values):
    return sample("GcPause.duration_ns", seconds, milliseconds * 10**6, owner, kind=kind, **label_values)


def heartbeats(first, last, owner=SHOP, state="following", lag_bytes=0):
    return [
        sample("SourceStatus.lag_bytes", seconds, lag_bytes, owner, source="gc.log", state=state)
        for seconds in range(first, last + 1, 10)
    ]


def ending(seconds, owner=SHOP, reason="clean"):
    return sample("ProcessExit.events", seconds, 1, owner, reason=reason)


def history_with(samples, width_seconds=10):
    history = History()
    store(history, samples, width_seconds)
    return history


def store(history, samples, width_seconds=10):
    history.store([part_of(samples, width_seconds * SECOND_NS)])


def findings(history, rule, seconds=None, rulebook=None, **scope):
    """As of that second, or with none for finished runs."""
    now_ns = None if seconds is None else at(seconds)
    return (rulebook or Rulebook()).evaluate(rule, Scope(history.query, now_ns, **scope))


def daily_load(seconds, start_hour, shape):
    """From 0 to 1: a sine, or a working day with a quick rise, a plateau and a slow fall."""
    hour = (seconds / HOUR + start_hour) % 24
    if shape == "sine":
        return (1 - math.cos(hour / 24 * 2 * math.pi)) / 2
    return max(0, min((hour - 6) / 4, 1, (24 - hour) / 6))


def daily_service(hours, kept_mib, start_hour=0, shape="sine", swing_mib=150, busy=True, seed=0, points=300):
    """A 1 GiB heap whose floor is `kept_mib(seconds)`, plus what the load holds, plus noise.

    Unless `busy`, its allocation does not show the load.
    """
    chance, step = random.Random(seed), hours * HOUR / points
    samples = []
    for seconds in (step * turn for turn in range(points + 1)):
        load = daily_load(seconds, start_hour, shape)
        floor_mib = kept_mib(seconds) + swing_mib * load + chance.gauss(0, 5)
        allocated_mib = step * (10 + 40 * load * busy) * chance.uniform(0.9, 1.1)
        samples += [
            sample("HeapFloor.live_bytes", seconds, floor_mib * MIB, basis="live"),
            sample("HeapFloor.max_bytes", seconds, 1024 * MIB, basis="live"),
            sample("AllocStat.allocated_bytes", seconds, allocated_mib * MIB),
        ]
    return history_with(samples, math.ceil(step))
