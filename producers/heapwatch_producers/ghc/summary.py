"""The totals that a program prints as it ends: `+RTS -s`, `-t`, and `-t --machine-readable`.

All three are read into the same figures, which carry the names of the machine-readable form.
"""

import re
from collections.abc import Iterator

from heapwatch_producers.ghc.numbers import COUNT, SECONDS, nanoseconds
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import AllocStat, Event, GcTotals, GenerationStat, HeapFloor, SparkStat

type Figures = dict[str, int]

# One of these is in every line that holds a figure or ends a summary.
KEYWORDS = (
    r" bytes (?:allocated in|copied|maximum)| total memory in use| coll(?:s,|ections)| syncs,| concurrent,"
    r'|TASKS: |SPARKS: |Total +time |Productivity |<<ghc: |\("[\w ]{1,60}", ?"|\]\s{0,80}$'
)

_GROUPED = r"(?<![\d,])\d[\d,]{0,23}"
_GENERATION = r"(?P<generation>\d{1,2})"
_TIMES = rf"(?P<wall_seconds>{SECONDS})s +{SECONDS}s +(?P<max_pause_seconds>{SECONDS})s"
# Each kind of line, and the prefix for the names of its figures.
_LINES = [
    (prefix, re.compile(pattern))
    for prefix, pattern in [
        ("", rf"(?P<allocated_bytes>{_GROUPED}) bytes allocated in the heap"),
        ("", rf"(?P<copied_bytes>{_GROUPED}) bytes copied during GC(?! \(not)"),
        ("", rf"(?P<max_live_bytes>{_GROUPED}) bytes maximum residency"),
        ("", rf"(?P<max_slop_bytes>{_GROUPED}) bytes maximum slop"),
        (
            "",
            rf"(?P<peak_megabytes_allocated>{_GROUPED}) Mi?[Bb] total memory in use"
            rf"(?: \((?P<fragmentation_megabytes>{COUNT}) Mi?B lost)?",
        ),
        ("gen_", rf"Gen +{_GENERATION} +(?P<collections>{COUNT}) colls, +{COUNT} par +{SECONDS}s +{_TIMES}"),
        (
            "gen_",
            rf"Gen(?:eration)? +{_GENERATION}: +(?P<collections>{COUNT}) collections, +{COUNT} parallel,"
            rf" +{SECONDS}s, +(?P<wall_seconds>{SECONDS})s elapsed",
        ),
        ("gen_", rf"(?<!\d)(?P<collections>{COUNT}) collections in generation {_GENERATION} "),
        ("nonmoving_sync_", rf" syncs, +{_TIMES}"),
        ("nonmoving_concurrent_", rf" concurrent, +{SECONDS}s +{_TIMES}"),
        ("", r"TASKS: .{0,100} using -N(?P<n_capabilities>\d{1,5})\)"),
        (
            "sparks_",
            rf"SPARKS: +(?P<count>{COUNT}) ?\((?P<converted>{COUNT}) converted"
            rf"(?:, (?P<overflowed>{COUNT}) overflowed)?(?:, (?P<dud>{COUNT}) dud)?"
            rf"(?:, (?P<gcd>{COUNT}) GC'd)?(?:, (?P<fizzled>{COUNT}) fizzled)?"
            rf"(?:, (?P<pruned>{COUNT}) pruned)?\)",
        ),
        ("", rf"Total +time +{SECONDS}s +\( *(?P<total_wall_seconds>{SECONDS})s elapsed\)"),
        (
            "",
            rf"<<ghc: (?P<allocated_bytes>{COUNT}) bytes, (?P<num_GCs>{COUNT}) GCs, "
            rf"{COUNT}/(?P<max_live_bytes>{COUNT}) avg/max .{{0,80}} (?P<peak_megabytes_allocated>{COUNT})M"
            rf" in use, .{{0,160}} GC \((?P<GC_wall_seconds>{SECONDS}) elapsed\) :ghc>>",
        ),
    ]
]
_PAIR = re.compile(rf'\("(\w[\w ]{{0,59}})", ?"({COUNT}|{SECONDS})"\)')
_PAIR_NAMES = re.compile(
    r"allocated_bytes|copied_bytes|max_live_bytes|max_slop_bytes|fragmentation_bytes|peak_megabytes_allocated"
    r"|num_GCs|n_capabilities|sparks_(?:count|converted|overflowed|dud|gcd|fizzled)|gen_\d\d?_collections"
    r"|(?:GC|total|gen_\d\d?|nonmoving_sync|nonmoving_concurrent)_(?:wall|max_pause)_seconds"
)
# The form repeats these under newer names, which older runtimes lack.
_OLDER_NAMES = {"bytes allocated": "allocated_bytes", "max_bytes_used": "max_live_bytes"}
_END = re.compile(r"Productivity +-?\d|:ghc>>")
_LIST_END = re.compile(r'(?:^|"\))\s{0,80}\]\s{0,80}$')
_SPARK_OUTCOMES = ("converted", "dud", "overflowed", "gcd", "fizzled", "pruned")


def figures_in(line: str) -> Figures:
    """Times are in nanoseconds, whatever their names say."""
    if pairs := _PAIR.findall(line):
        named = {_OLDER_NAMES.get(name, name.strip()): text for name, text in pairs}
        return _numbers({name: text for name, text in named.items() if _PAIR_NAMES.fullmatch(name)})
    for prefix, pattern in _LINES:
        if found := pattern.search(line):
            texts = found.groupdict()
            if generation := texts.pop("generation", None):
                prefix += f"{int(generation)}_"
            return _numbers({prefix + name: text for name, text in texts.items() if text})
    return {}


def _numbers(texts: dict[str, str]) -> Figures:
    return {
        name: nanoseconds(text) if name.endswith("_seconds") else int(re.sub("[.,]", "", text))
        for name, text in texts.items()
    }


def begins_another(line: str, found: Figures, so_far: Figures) -> bool:
    """A summary that is quoted in part has no last line."""
    if '("' in line:
        return '("bytes allocated"' in line and bool(so_far)
    return bool(so_far) and ("allocated_bytes" in found or not found.keys().isdisjoint(so_far))


def is_last_line(line: str, so_far: Figures) -> bool:
    return bool(so_far and (_END.search(line) or ("num_GCs" in so_far and _LIST_END.search(line))))


def spark_totals(stamp: Stamp, figures: Figures) -> Iterator[Event]:
    if "sparks_count" in figures:
        converted, dud, overflowed, *discarded = (figures.get(f"sparks_{name}") for name in _SPARK_OUTCOMES)
        # The headline also counts the sparks that never entered the pool, in the spellings that list them.
        created = figures["sparks_count"] - (dud or 0) - (overflowed or 0)
        yield SparkStat(*stamp, created, converted, dud, overflowed, *discarded)


def whole_run(stamp: Stamp, figures: Figures, *, with_heap: bool) -> Iterator[Event]:
    """For a run that did not report its collections one by one."""
    counts = {int(name.split("_")[1]): n for name, n in figures.items() if name.endswith("_collections")}
    if "allocated_bytes" in figures:
        gc_count = sum(counts.values()) if counts else figures.get("num_GCs")
        copied_bytes = figures.get("copied_bytes")
        yield AllocStat(*stamp, figures["allocated_bytes"], gc_count=gc_count, copied_bytes=copied_bytes)
    yield from _collection_totals(stamp, figures, counts)
    # It is 0 where no major collection ran.
    if live_bytes := figures.get("max_live_bytes"):
        yield HeapFloor(*stamp, live_bytes, None, "upper_bound")
    if with_heap and (megabytes := figures.get("peak_megabytes_allocated")):
        lost_megabytes = figures.get("fragmentation_megabytes")
        lost_bytes = figures.get("fragmentation_bytes") if lost_megabytes is None else lost_megabytes << 20
        sizes = live_bytes or None, figures.get("max_slop_bytes"), megabytes << 20, None, lost_bytes
        yield GenerationStat(*stamp, 0, "heap peak", *sizes)


def _collection_totals(stamp: Stamp, figures: Figures, counts: dict[int, int]) -> Iterator[Event]:
    def totals(kind: str, stops_world: bool, collections: int | None, prefix: str) -> GcTotals:
        times = figures.get(f"{prefix}_wall_seconds"), figures.get(f"{prefix}_max_pause_seconds")
        return GcTotals(*stamp, kind, stops_world, collections, *times)

    for generation, count in counts.items():
        yield totals(pause_kind(generation, max(counts)), True, count, f"gen_{generation}")
    if not counts and "num_GCs" in figures:
        yield totals("unknown", True, figures["num_GCs"], "GC")
    # The runtime does not count syncs: beside them it prints the number of major collections.
    if "nonmoving_sync_wall_seconds" in figures:
        yield totals("phase", True, None, "nonmoving_sync")
    if "nonmoving_concurrent_wall_seconds" in figures:
        yield totals("concurrent", False, None, "nonmoving_concurrent")


def pause_kind(generation: int, oldest: int) -> str:
    return "full" if generation >= oldest else "mixed" if generation else "young"
