"""Generated text in the spellings of runtimes other than Debian's."""

import pytest

from heapwatch_schemas.events import (
    AllocStat,
    GcPause,
    GcTotals,
    GenerationStat,
    HeapCensus,
    Skipped,
    SparkStat,
)
from tests.producers.ghc.reading import batches, of, read, samples, total, values

HEADING = "    Alloc    Copied     Live    GC    GC     TOT     TOT  Page Flts\n"


def profile(*timed_bands):
    body = "".join(f"BEGIN_SAMPLE {time}\n{bands}END_SAMPLE {time}\n" for time, bands in timed_bands)
    return f'JOB "app"\nDATE "Mon Jan  4 09:00 2027"\nSAMPLE_UNIT "seconds"\nVALUE_UNIT "bytes"\n{body}'


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("SPARKS: 90 (10 converted, 70 pruned)", (90, 10, None, None, None, None, 70)),
        ("SPARKS: 90 (10 converted, 5 dud, 20 GC'd, 30 fizzled)", (85, 10, None, 5, 20, 30, None)),
        ("SPARKS: 90 (1 converted, 7 overflowed, 5 dud, 2 GC'd, 3 fizzled)", (78, 1, 7, 5, 2, 3, None)),
        ("SPARKS: 90(1 converted, 7 overflowed, 5 dud, 2 GC'd, 3 fizzled)", (78, 1, 7, 5, 2, 3, None)),
    ],
)
def test_the_spellings_of_the_sparks_line(line, expected):
    fields = "created", "converted", "overflowed", "dud", "gcd", "fizzled", "pruned"
    assert values(SparkStat, read(line), *fields) == [expected]


@pytest.mark.parametrize(
    ("line", "time_ns"),
    [
        ("Gen  0        40 colls,     0 par    0,300s   0,250s     0,0062s    0,0100s", 250_000_000),
        ("Generation 0:    40 collections,     0 parallel,  0.30s,  0.25s elapsed", 250_000_000),
        ("40 collections in generation 0 (  0.30s)", None),
    ],
)
def test_the_spellings_of_a_generations_totals(line, time_ns):
    events = read(f"1,000 bytes allocated in the heap\n{line}\n")
    assert values(GcTotals, events, "collections", "time_ns") == [(40, time_ns)]


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        (
            "Step Blocks Large Live Slop",
            ["0 9 0 0 1 0 10 1", "1 2 3 20 2", "1 9 48 0 4 5 70 7"],
            [("gen 0", 0, 1, 0, 10), ("gen 0", None, 2, 3, 20), ("gen 1", 48, 4, 5, 70)],
        ),
        (
            "Blocks Large Live Slop",
            ["0 9 0 1 2 30 3", "7f00: cap 1: starting GC", "1 9 6 4 5 70 7"],
            [("gen 0", 0, 1, 2, 30), ("gen 1", 48, 4, 5, 70)],
        ),
        (
            "Blocks Large Compacts Live Slop",
            ["0 9 0 1 2 8 30 3", "1 9 6 4 5 8 70 7"],
            [("gen 0", 0, 1, 2, 30), ("gen 1", 48, 4, 5, 70)],
        ),
    ],
)
def test_the_layouts_of_the_generation_table(columns, rows, expected):
    table = "\n".join([f"  Gen  Max  Mut-list  {columns}", "Blocks Bytes Objects", "-----", *rows, "-----\n"])
    fields = "generation", "mutable_list_bytes", "blocks", "large_objects", "live_bytes"
    assert values(GenerationStat, read(table + "  100  10\n"), *fields) == expected
    assert [type(event) for event in read(table + "  101  10\n")] == [Skipped]
    assert read(table) == []


def test_lines_that_are_missing_are_made_up_from_the_summary():
    text = "500 10 20 0.01 0.02 0.50 0.60 0 0 (Gen:  1)\n  25    0.00  0.00\n\n"
    events = read(text + " 2,000 bytes allocated in the heap")
    assert values(AllocStat, events, "allocated_bytes") == [(500,), (25,), (1475,)]
    assert values(GcPause, events, "time", "duration_ns", "resolution_ns") == [(6 * 10**8, 2 * 10**7, 10**7)]


@pytest.mark.parametrize(
    "run",
    [
        HEADING + "700 10 20 0.001 0.002 0.500 0.600 0 0 (Gen:  0)\n",
        "700 bytes allocated in the heap\n",
        "700 bytes allocated in the heap\n  Productivity  90.0% of total user\n",
        ' [("bytes allocated", "700")\n ,("num_GCs", "1")\n ,("allocated_bytes", "700")\n ]\n',
        "<<ghc: 700 bytes, 1 GCs, 5/6 avg/max bytes residency (1 samples), 2M in use,"
        " 0.00 INIT (0.00 elapsed), 0.02 MUT (0.02 elapsed), 0.07 GC (0.07 elapsed) :ghc>>\n",
    ],
)
def test_runs_in_one_file_are_separate_processes(run):
    found = batches(run + "the program's own [output]\n" + run)
    by_process = {batch.process.id: total(AllocStat, batch.events, "allocated_bytes") for batch in found}
    assert list(by_process.values()) == [700, 700]


def test_the_programs_own_output_may_share_a_line():
    events = read("[1/9] building...   700 10 20 0.001 0.002 0.500 0.600 0 0 (Gen:  0)\n")
    assert values(AllocStat, events, "allocated_bytes") == [(700,)]


def test_samples_out_of_sequence_are_kept_in_order_and_counted():
    events = read(profile(("0.5", "A\t1\n"), ("0.25", "A\t2\n"), ("-0.01", "A\t3\n"), ("0,75", "A\t4\n")))
    assert values(HeapCensus, events, "sample_id", "time", "mutator_ns", "size_bytes") == [
        (number, time, time, number) for number, time in enumerate([5 * 10**8] * 3 + [75 * 10**7], 1)
    ]
    assert total(Skipped, events, "records") == 2


def test_unfinished_and_damaged_samples_are_not_reported():
    events = read(profile(("1", "A\t1\nB\t?\n"), ("2", "A\t2\n")) + "MARK 2.5\nBEGIN_SAMPLE 3\nA\t3\n")
    assert samples(events) == [{"A": 2}]
    assert len(of(Skipped, events)) == 1


def test_band_names():
    names = ["(12)go/main", "(13)aVeryLongName/an...", "(,)", "a b", "MARK", "JOB", "<Main.sat_s1>"]
    events = read(profile(("1", "".join(f"{name}\t8\n" for name in names))))
    assert [band for (band,) in values(HeapCensus, events, "band")] == ["go/main", *names[1:]]
