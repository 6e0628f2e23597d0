import json
import random

import numpy as np
import pytest

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import GcPause
from heapwatch_sinks.history.store import History
from heapwatch_streams.fold import MAX_LABEL_SETS, OVERFLOW_LABELS
from heapwatch_streams.marks import Marks
from heapwatch_streams.tables import batch_tables
from heapwatch_streams.windows import TOO_LATE, OpenWindows
from tests.support.reference import comparable, random_batches, rebatched, reference_fold
from tests.support.samples import named_rows

NOW_NS = 1_800_000_000 * SECOND_NS
PROCESS = Process(7, "jvm", "shop", "1", "host", {})


def add(windows, batches):
    windows.add(batch_tables(batches), np.full(len(batches), NOW_NS))


def pauses(*times_ns, causes=None):
    events = [
        GcPause(index + 1, time_ns, "wall", 5, 1, "young", causes and causes[index])
        for index, time_ns in enumerate(times_ns)
    ]
    return [Batch(PROCESS, 1, 0, len(events), events)]


def rows_of(parts):
    return named_rows(parts).to_pylist()


@pytest.mark.parametrize("seed", range(25))
def test_the_fold_equals_the_reference_whatever_the_batching_order_and_repeats(seed):
    chance = random.Random(seed)
    truth = random_batches(chance, NOW_NS)
    sent = rebatched(chance, truth) + chance.sample(rebatched(chance, truth), 20)
    chance.shuffle(sent)
    windows, parts = OpenWindows(SECOND_NS, Marks()), []
    while sent:
        count = chance.choice([1, 5, 200])
        add(windows, sent[:count])
        sent = sent[count:]
        if chance.random() < 0.3:
            parts.append(windows.close(NOW_NS - chance.randrange(6) * SECOND_NS))
    history = History()
    history.store([*parts, windows.close()])
    merged = history.query(merge_sql("windows", ["process_id", "metric", "labels", "start_ns"]))
    assert comparable(merged) == reference_fold(truth, SECOND_NS)


def test_a_window_stays_open_until_it_has_ended():
    windows = OpenWindows(10 * SECOND_NS, Marks())
    add(windows, pauses(NOW_NS - 1, NOW_NS))
    assert [row["start_ns"] for row in rows_of(windows.close(NOW_NS))] == [NOW_NS - 10 * SECOND_NS]
    assert rows_of(windows.close(NOW_NS + 9 * SECOND_NS)) == []
    closed = windows.close(NOW_NS + 10 * SECOND_NS)
    assert [row["start_ns"] for row in rows_of(closed)] == [NOW_NS]
    assert closed.processes["service"].to_pylist() == ["shop"]


def test_seven_days_late_joins_its_window_and_older_is_counted():
    windows = OpenWindows(SECOND_NS, Marks())
    add(windows, pauses(NOW_NS - 7 * DAY_NS, NOW_NS - 7 * DAY_NS - 1, 0))
    rows = {row["metric"]: row for row in rows_of(windows.close())}
    assert (rows["GcPause.duration_ns"]["count"], rows["GcPause.duration_ns"]["start_ns"]) == (
        1,
        NOW_NS - 7 * DAY_NS,
    )
    assert (rows["Skipped.records"]["sum"], json.loads(rows["Skipped.records"]["labels"])) == (
        2,
        {"reason": TOO_LATE},
    )


def test_an_event_from_the_future_is_flagged_at_its_arrival_and_kept_out_of_the_service():
    windows = OpenWindows(SECOND_NS, Marks())
    add(windows, pauses(NOW_NS + 365 * DAY_NS, NOW_NS))
    history = History()
    history.store([windows.close()])
    assert history.query("SELECT future, start_ns, count FROM windows ORDER BY future") == [
        {"future": future, "start_ns": NOW_NS, "count": 1} for future in (False, True)
    ]
    assert history.query("SELECT sum(count) AS pauses FROM service_windows") == [{"pauses": 1}]


def test_label_sets_past_the_limit_are_kept_together():
    causes = [f"cause {index:04}" for index in range(MAX_LABEL_SETS + 40)]
    shuffled = random.Random(1).sample(causes, len(causes))
    windows = OpenWindows(SECOND_NS, Marks())
    add(windows, pauses(*[NOW_NS] * len(causes), causes=shuffled))
    counts = {row["labels"]: row["count"] for row in rows_of(windows.close())}
    assert counts.pop(OVERFLOW_LABELS) == 40
    assert sorted(json.loads(labels)["cause"] for labels in counts) == causes[:MAX_LABEL_SETS]
