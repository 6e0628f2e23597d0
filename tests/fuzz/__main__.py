"""Feeds damaged input to every parser, under a cap on memory and time: make fuzz"""

import random
import resource
import signal
import sys
import time
import traceback
from pathlib import Path

import click

from tests.fuzz import samples
from tests.fuzz.damage import damaged
from tests.fuzz.targets import TARGETS
from tests.support.processes import REPOSITORY

_MOST_MEMORY_BYTES = 2 << 30
# Of processor time, so that a busy machine finds nothing false.
_MOST_CASE_SECONDS = 5


class _TooSlow(BaseException):
    """No parser's own handler may catch it."""


def _interrupt(*_):
    raise _TooSlow(f"over {_MOST_CASE_SECONDS} s")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=60, help="For each target.")
@click.option("--seed", default=1)
@click.option("--samples", "more", type=Path, help="A folder of further logs, recordings and traces.")
@click.option("--out", type=Path, default=REPOSITORY / "build/fuzz", help="Where failing input is kept.")
def main(names, seconds, seed, more, out):
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _interrupt)
    out.mkdir(parents=True, exist_ok=True)
    extra = [samples.beginning(path) for path in sorted(more.rglob("*")) if path.is_file()] if more else []
    faults = 0
    for name in names or TARGETS:
        own = TARGETS[name].samples
        faults += _fuzz(name, own() + (extra if own is samples.files else []), seconds, seed, out)
    sys.exit(bool(faults))


def _fuzz(name, sound, seconds, seed, out):
    """Reports the first input that fails at each place, and gives the number of places."""
    # If the whole process dies, this file holds the cause.
    path, places, cases = out / f"{name}-latest", set(), 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        cases += 1
        chance = random.Random(f"{seed} {cases}")
        path.write_bytes(damaged(chance, sound))
        try:
            signal.setitimer(signal.ITIMER_PROF, _MOST_CASE_SECONDS)
            TARGETS[name].survives(path, chance)
        except (Exception, _TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            stack = tuple(
                (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)[-3:]
            )
            if (place := (stack, type(error) is AssertionError and str(error)[:30])) not in places:
                places.add(place)
                print(path.rename(out / f"{name}-{seed}-{cases}"))
                print("".join(part[:600] for part in traceback.format_exception(error, limit=-3)), flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{name}: {cases:,} cases, {len(places)} faults", flush=True)
    return len(places)


main()
