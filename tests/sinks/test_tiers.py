"""However rows are batched, moved and expired, the history gives what plain Python gives."""

import random
import threading
from contextlib import closing
from itertools import pairwise

import pytest

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tables import FRESH, OF_PROCESSES, OF_SERVICES, TIERS
from heapwatch_sinks.history.tiers import move_rows, set_process_widths
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.support.samples import MIDNIGHT_NS, PAUSE, Sample, by_keys, labels, part_of, process, summaries

FLEET = [process(1), process(2), process(3, version="2"), process(4, "o'brien \"=1\n", "ghc")]


def random_samples(rng, now_ns, count):
    return [
        Sample(
            rng.choice(FLEET),
            rng.choice([PAUSE, "AllocStat.allocated_bytes"]),
            now_ns - rng.randrange(rng.choice([MINUTE_NS, HOUR_NS, DAY_NS, 7 * DAY_NS])),
            rng.randrange(10 ** rng.randrange(10)),
            labels(kind=rng.choice(["young", "full"]), cause=rng.choice("ab")),
            rng.randrange(100),
            rng.random() < 0.05,
        )
        for _ in range(count)
    ]


def merged(history, view, keys):
    return by_keys(history.query(merge_sql(view, keys)), keys)


def width_at(now_ns, time_ns):
    """The tiers as the manual gives them."""
    for width_ns, age_ns, step_ns in [
        (HOUR_NS, 2 * DAY_NS, 12 * HOUR_NS),
        (10 * MINUTE_NS, 3 * HOUR_NS, HOUR_NS),
        (MINUTE_NS, 20 * MINUTE_NS, 10 * MINUTE_NS),
    ]:
        if time_ns < (now_ns - age_ns) // step_ns * step_ns:
            return width_ns
    return 10 * SECOND_NS


def assert_exact(history, samples, now_ns):
    def window(sample):
        width_ns = width_at(now_ns, sample.time_ns)
        return sample.metric, sample.labels, sample.time_ns // width_ns * width_ns, width_ns

    keys = ["metric", "labels", "start_ns", "width_ns"]
    assert merged(history, "windows", ["process_id", "service", "future", *keys]) == summaries(
        samples, lambda sample: (sample.process.id, sample.process.service, sample.future, *window(sample))
    )
    present = [sample for sample in samples if not sample.future]
    assert merged(history, "service_windows", ["service", "version", *keys]) == summaries(
        present, lambda sample: (sample.process.service, sample.process.version, *window(sample))
    )
    assert merged(history, "service_totals", ["service", "metric", "kind"]) == summaries(
        present, lambda sample: (sample.process.service, sample.metric, sample.labels.split('"')[-2])
    )


def test_late_parts_are_exact_in_every_tier_and_on_both_servers(history):
    rng, samples, parts, now_ns = random.Random(1), [], [], MIDNIGHT_NS
    upkeep = Upkeep(history, SinkSettings())
    for step_ns in (0, 7 * MINUTE_NS, 25 * MINUTE_NS, 4 * HOUR_NS, 3 * DAY_NS):
        now_ns += step_ns
        for _ in range(2):
            samples += (new := random_samples(rng, now_ns, 200))
            parts.append(part_of(new))
            history.store(parts[-1:])
        upkeep.run(now_ns)
        assert_exact(history, samples, now_ns)
    assert len(history.query("SELECT DISTINCT width_ns FROM windows")) == 4

    with closing(History()) as rebuilt:
        rebuilt.store(parts)
        Upkeep(rebuilt, SinkSettings()).run(now_ns)
        assert_exact(rebuilt, samples, now_ns)
        assert rebuilt.query("FROM processes ORDER BY id") == history.query("FROM processes ORDER BY id")


def test_moving_in_small_slices_beside_a_writer_loses_nothing(history):
    rng = random.Random(2)
    samples = [
        sample._replace(time_ns=MIDNIGHT_NS - rng.randrange(10 * MINUTE_NS))
        for sample in random_samples(rng, MIDNIGHT_NS, 600)
    ]
    history.store([part_of(samples[:300])])
    writer = threading.Thread(
        target=lambda: [
            history.store([part_of(samples[first : first + 30])]) for first in range(300, 600, 30)
        ]
    )
    writer.start()
    for family in (OF_PROCESSES, OF_SERVICES):
        move_rows(history, family, FRESH, TIERS[1], MIDNIGHT_NS, most_rows=40)
    writer.join()
    assert history.query("SELECT count(*) AS rows FROM stored.windows_seconds")[0]["rows"] > 250
    assert_exact(history, samples, MIDNIGHT_NS)


def test_slices_add_up_to_one_sorted_stretch(history):
    rng = random.Random(3)
    samples = random_samples(rng, MIDNIGHT_NS, 300)
    history.store([part_of([sample._replace(time_ns=rng.randrange(5 * MINUTE_NS)) for sample in samples])])
    move_rows(history, OF_PROCESSES, FRESH, TIERS[1], MIDNIGHT_NS, most_rows=40)
    stored = [tuple(row.values()) for row in history.query("SELECT metric, service, process_id FROM windows")]
    assert all(row <= following for row, following in pairwise(stored))
    assert not history.query("FROM stored.windows_fresh")


def test_parts_of_one_window_become_one_row(history):
    for second in range(10):
        history.store([part_of([Sample(process(1), PAUSE, MIDNIGHT_NS + second * SECOND_NS, 5)])])
    Upkeep(history, SinkSettings()).run(MIDNIGHT_NS + 6 * MINUTE_NS)
    for view in ("windows", "service_windows"):
        assert history.query(f"SELECT count, width_ns FROM {view}") == [{"count": 10, "width_ns": 10**10}]


@pytest.mark.parametrize(("detail", "width_ns"), [(1, MINUTE_NS), (6, 10 * SECOND_NS)])
def test_more_detail_keeps_narrow_windows_longer(history, detail, width_ns):
    history.store([part_of([Sample(process(1), PAUSE, MIDNIGHT_NS, 5)])])
    Upkeep(history, SinkSettings(history_detail=detail)).run(MIDNIGHT_NS + HOUR_NS)
    assert history.query("SELECT width_ns FROM windows") == [{"width_ns": width_ns}]


def test_retention_spares_totals_and_what_a_living_process_said_of_itself(history):
    living, ended, now_ns = process(1), process(2), MIDNIGHT_NS + 11 * DAY_NS
    info = "ProcessInfo.max_heap_bytes"
    old = [
        Sample(owner, metric, MIDNIGHT_NS + hour * HOUR_NS, 10 + hour)
        for owner in (living, ended)
        for metric in (info, PAUSE)
        for hour in (0, 1)
    ]
    history.store([part_of(old)])
    Upkeep(history, SinkSettings(retention_days=10)).run(MIDNIGHT_NS + 3 * DAY_NS)
    history.store([part_of([Sample(living, PAUSE, now_ns, 7)])])
    Upkeep(history, SinkSettings(retention_days=10)).run(now_ns)

    kept = history.query("SELECT process_id, metric, last FROM windows ORDER BY metric")
    assert [tuple(row.values()) for row in kept] == [(1, PAUSE, 7), (1, info, 11)]
    assert history.query("SELECT sum FROM service_windows") == [{"sum": 7}]
    assert history.query("SELECT id FROM processes") == [{"id": 1}]
    assert merged(history, "service_totals", ["metric"])[PAUSE,]["sum"] == 2 * (10 + 11) + 7


def test_marks_expire_after_eight_days_and_other_progress_stays(history):
    history.store([], {"marks": {"1": "[0, 5]"}, "windows topic": {"0": "7"}})
    [written] = history.query("SELECT max(written_ns) AS ns FROM progress")
    Upkeep(history, SinkSettings()).run(written["ns"] + 8 * DAY_NS - HOUR_NS)
    assert history.progress("marks") == {"1": "[0, 5]"}
    Upkeep(history, SinkSettings()).run(written["ns"] + 8 * DAY_NS + HOUR_NS)
    assert (history.progress("marks"), history.progress("windows topic")) == ({}, {"0": "7"})


def test_progress_is_replaced_chosen_and_deleted(history):
    history.store([], {"alerts": {"a": "1", "b": "2", "c": "3"}, "none": {}})
    history.store([], {"alerts": {"a": "4", "b": None, "d": None}})
    assert history.progress("alerts") == {"a": "4", "c": "3"}
    assert history.progress("alerts", ["c", "d"]) == {"c": "3"}
    assert history.progress("alerts", []) == {}


@pytest.mark.parametrize("together", [False, True])
def test_a_renamed_process_is_the_same_however_its_parts_were_batched(history, together):
    renamed = process(1, "shop")._replace(labels={"pod": "known now"})
    parts = [part_of([Sample(process(1, "java"), PAUSE, 5, 1)]), part_of([Sample(renamed, PAUSE, 9, 2)])]
    for batch in [parts] if together else [parts[:1], parts[1:]]:
        history.store(batch)
    assert history.query("FROM processes") == [
        renamed._asdict() | {"first_seen_ns": 5, "last_seen_ns": 9, "services": ["java", "shop"]}
    ]
    assert history.query("SELECT service, sum FROM service_windows ORDER BY ALL") == [
        {"service": "java", "sum": 1},
        {"service": "shop", "sum": 2},
    ]


def test_finished_runs_get_widths_of_their_own():
    samples = [Sample(process(number), PAUSE, time_ns, time_ns) for number in (1, 2) for time_ns in range(50)]
    widths_ns = {1: 4, 2: 16}
    with closing(History()) as history:
        history.store([part_of(samples[::2], 1), part_of(samples[1::2], 2)])
        set_process_widths(history, widths_ns)
        keys = ["process_id", "start_ns"]
        rows = history.query("SELECT * EXCLUDE (metric, service, labels, future, width_ns) FROM windows")
    assert by_keys(rows, keys) == summaries(
        samples,
        lambda sample: (sample.process.id, sample.time_ns - sample.time_ns % widths_ns[sample.process.id]),
    )
