"""The history's file through kills, a full disk, damage and other versions."""

import gzip
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb
import pytest

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import DAY_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_sinks.history.database import HistoryInUseError
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.sinks.writer import samples_of
from tests.support.processes import REPOSITORY, eventually
from tests.support.samples import MIDNIGHT_NS, by_keys, part_of, summaries

# Steps 0 to 2 of writer.py, with upkeep, as the first release stored them.
FORMAT_1 = Path(__file__).with_name("history-format-1.duckdb.gz")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.duckdb"


def start_writer(processes, *arguments):
    command = [sys.executable, "-m", "tests.sinks.writer", *arguments]
    return processes.start(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)


def kill(writer):
    writer.kill()
    return writer.communicate()[0]


def assert_whole(history):
    """The rows are those of the steps that the progress names. Gives how many those are."""
    steps = int(history.progress("test")["steps"])
    expected = summaries([s for step in range(steps) for s in samples_of(step)], lambda s: (s.metric,))
    for view in ("windows", "service_windows", "service_totals"):
        assert by_keys(history.query(merge_sql(view, ["metric"])), ["metric"]) == expected
    return steps


def refusal(path, **options):
    with pytest.raises(HeapwatchError) as raised:
        History(path, **options)
    assert "\n" not in str(raised.value)
    return raised.value


def test_a_killed_writer_leaves_whole_steps(path, processes):
    rng = random.Random(1)
    for _ in range(5):
        writer = start_writer(processes, path)
        reported = writer.stdout.readline()
        time.sleep(rng.uniform(0, 0.7))
        reported += kill(writer)
    with closing(History(path)) as history:
        assert assert_whole(history) >= int(reported.split()[-1]) >= 5


@pytest.mark.parametrize("most_bytes", [60_000, 600_000])
def test_a_full_disk_fails_writes_until_there_is_room(path, processes, most_bytes):
    """The smaller limit stops the write-ahead log, and the larger a checkpoint."""
    writer = start_writer(processes, path, most_bytes)
    failures = stored_since = 0
    while stored_since < 3:
        word, _, rest = writer.stdout.readline().partition(" ")
        assert word == "stored" or (word == "failed" and "too large" in rest), rest
        failures += word == "failed"
        stored_since += word == "stored" and failures >= 10
    kill(writer)
    assert failures == 10
    with closing(History(path)) as history:
        assert assert_whole(history) >= 3


@pytest.mark.parametrize("read_only", [False, True])
def test_a_file_in_use_is_named(path, processes, read_only):
    start_writer(processes, path).stdout.readline()
    error = refusal(path, read_only=read_only)
    assert isinstance(error, HistoryInUseError)
    assert "in use by another process" in str(error)


def test_format_1_opens_and_goes_on(path):
    path.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    with closing(History(path)) as history:
        assert assert_whole(history) == 3
        history.store([part_of(samples_of(3))], {"test": {"steps": "4"}})
        Upkeep(history, SinkSettings()).run(MIDNIGHT_NS + 3 * DAY_NS)
        assert assert_whole(history) == 4


def test_a_newer_format_is_refused(path):
    History(path).close()
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE format SET version = 2")
    assert "written by a newer heapwatch" in str(refusal(path))


def test_another_programs_database_is_left_alone(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE orders (id INTEGER)")
    before = path.read_bytes()
    assert "is not a heapwatch history" in str(refusal(path))
    assert path.read_bytes() == before


DAMAGE = {
    "empty": lambda data: b"",
    "text": lambda data: b"not a database\n" * 1000,
    "cut in the header": lambda data: data[:5000],
    "cut in half": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:12288] + bytes(len(data) - 12288),
    "flipped": lambda data: data[:12288] + bytes(byte ^ 1 for byte in data[12288:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_gets_one_line(path, damage):
    path.write_bytes(DAMAGE[damage](gzip.decompress(FORMAT_1.read_bytes())))
    with pytest.raises(HeapwatchError, match=r"^the history .* is damaged: move it away[^\n]*$"):  # noqa: SIM117
        with closing(History(path)) as history:
            assert_whole(history)


def test_a_damaged_block_is_found_when_it_is_read(path):
    with closing(History(path)) as history:
        history.store([], {"test": {"key": "a value to be found again"}})
    path.write_bytes(path.read_bytes().replace(b"to be found again", b"to be found AGAIN"))
    with pytest.raises(HeapwatchError, match="is damaged"), closing(History(path)) as history:
        history.progress("test")


def test_leftovers_of_another_file_do_no_harm(path, processes):
    writer = start_writer(processes, path)
    writer.stdout.readline()
    kill(writer)
    path.rename(path.with_suffix(".new"))
    with closing(History(path)) as history:
        assert history.query("FROM windows") == []


def test_reading_needs_a_history_and_creates_none(path):
    assert "there is no history" in str(refusal(path, read_only=True))
    assert not path.exists()


def test_sql_reaches_no_other_file_and_changes_no_setting(history, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    for sql in (f"FROM read_csv('{tmp_path}/other.csv')", "SET memory_limit = '1TB'"):
        with pytest.raises(duckdb.Error, match=r"disabled|locked"):
            history.query(sql)


def test_moved_rows_are_freed_though_some_query_always_runs(history):
    def begin_query(stack):
        stack.enter_context(history.cursor()).execute("BEGIN; FROM windows").fetchall()
        return stack

    def keep_querying(running):
        while not done.wait(0.05):
            with running:
                running = begin_query(ExitStack())
        running.close()

    def is_freed():
        upkeep.run(MIDNIGHT_NS + 3 * DAY_NS)
        return not history.query("FROM pragma_storage_info('stored.windows_fresh')")

    done, upkeep = threading.Event(), Upkeep(history, SinkSettings())
    history.store([part_of(samples_of(0))])
    threading.Thread(target=keep_querying, args=[begin_query(ExitStack())]).start()
    try:
        eventually(is_freed, 30)
    finally:
        done.set()


def test_closing_ends_a_long_query(history):
    errors, started = [], threading.Event()

    def ask():
        with pytest.raises(UnavailableError) as raised, history.cursor() as cursor:
            started.set()
            cursor.execute("SELECT sum(hash(range)) FROM range(10_000_000_000_000)").fetchall()
        errors.append(str(raised.value))

    asker = threading.Thread(target=ask)
    asker.start()
    started.wait()
    history.close()
    asker.join()
    assert errors == ["the history is closed"]
