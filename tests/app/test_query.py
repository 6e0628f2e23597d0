"""`heapwatch query`, with its server running and without."""

import csv
import io
import json
import os
import subprocess
from contextlib import closing

import pytest
from pyarrow import parquet

from benchmarks.big_history import GeneratedFleet, build
from heapwatch_core.clock import SECOND_NS
from heapwatch_sinks.history.store import History
from tests.app.stations import AWKWARD, Api, pause, process, stored
from tests.support.processes import HEAPWATCH, REPOSITORY, clean_environment, eventually, heapwatch

DURATIONS_MS = range(1, 201)
RUNS = [(process(1), [pause(ms / 10, ms) for ms in DURATIONS_MS]), (process(2, AWKWARD), [pause(1, 5)])]
TOTALS = """SELECT service, sum(count) AS pauses, -sum(sum) AS minus_ns FROM windows
    WHERE metric = 'GcPause.duration_ns' GROUP BY ALL ORDER BY pauses"""
EXPECTED = [
    {"service": AWKWARD, "pauses": 1, "minus_ns": -5 * 10**6},
    {"service": "shop", "pauses": 200, "minus_ns": -sum(DURATIONS_MS) * 10**6},
]


@pytest.fixture(scope="module")
def ask():
    client = Api(*RUNS).client
    return lambda sql, **options: client.post("/api/v1/query", json={"sql": sql, **options})


def test_the_answer_is_the_same_with_the_server_running(processes, tmp_path):
    data_dir = stored(tmp_path / "data", *RUNS)
    alone = heapwatch("query", TOTALS, "--format", "json", "--data-dir", data_dir)
    assert json.loads(alone.stdout) == EXPECTED
    up = processes.role("up", "--data-dir", data_dir)
    eventually(lambda: up.get("/healthz"))
    command = [*HEAPWATCH, "query", TOTALS, "--format", "parquet", "--data-dir", data_dir]
    served = subprocess.run(command, capture_output=True, check=True, env=clean_environment())
    assert parquet.read_table(io.BytesIO(served.stdout)).to_pylist() == EXPECTED
    refused = heapwatch("query", "DELETE FROM processes", "--data-dir", data_dir)
    assert (refused.returncode, refused.stderr) == (
        1,
        "Error: give exactly one SELECT: the history is read-only\n",
    )


def test_a_table_shows_escapes_and_markup_as_text(tmp_path):
    shown = heapwatch("query", TOTALS, "--data-dir", stored(tmp_path / "data", *RUNS), FORCE_COLOR=1).stdout
    assert r"[bold]';--\x1b[31m\n</script>" in shown


def test_csv_on_a_terminal_shows_escapes_as_text(tmp_path):
    command = [*HEAPWATCH, "query", TOTALS, "--format", "csv", "--data-dir", stored(tmp_path / "data", *RUNS)]
    screen, terminal = os.openpty()
    subprocess.run(command, stdout=terminal, check=True, env=clean_environment())
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert rb"--\x1b[31m" in shown
    assert b"\x1b" not in shown


def test_csv_defuses_text_and_leaves_numbers(ask):
    rows = list(csv.reader(io.StringIO(ask(TOTALS, format="csv").text, newline="")))
    assert rows[1] == [f"'{AWKWARD}", "1", "-5000000"]


def test_percentiles_of_the_pauses_view(ask):
    [row] = ask(
        "SELECT count(*) AS n, quantile_disc(duration_ns, 0.9) AS p90 FROM pauses WHERE service = 'shop'"
    ).json()
    assert row == {"n": 200, "p90": pytest.approx(180 * 10**6, rel=0.011)}


@pytest.mark.parametrize(
    "sql",
    [
        "FROM processes",
        "FROM Service_Windows",
        "DESCRIBE pauses",
        "WITH own AS (FROM windows) FROM own, range(2);",
        "SELECT 'nan'::DOUBLE AS a, INTERVAL 1 DAY AS b, 'x'::BLOB AS c, {'d': [now()]} AS d, 1.5 AS e",
    ],
)
def test_every_kind_of_value_can_be_written(ask, sql):
    assert ask(sql).json()
    assert ask(sql, format="csv").text.count("\r\n") > 1


def test_the_documented_queries_run(ask):
    examples = (REPOSITORY / "docs/api.md").read_text().split("```sql\n")[1:]
    assert examples
    for example in examples:
        assert (answer := ask(example.partition("```")[0])).status_code == 200, answer.text


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "SELEC 1",
        "SELECT nothing FROM processes",
        "SELECT 1; SELECT 2",
        "DROP TABLE processes",
        "SET enable_external_access = true",
        "COPY processes TO '{file}'",
        "ATTACH '{file}'",
        "FROM read_text('{file}')",
        "FROM '{file}'",
        "WITH \"{file}\" AS (FROM '{file}') FROM '{file}'",
        "FROM checkpoint()",
        "SELECT (FROM query('FROM progress'))",
        "FROM memory.main.progress",
        "SELECT error('on purpose') FROM range(100000)",
        "SELECT 1 AS twice, 2 AS twice",
        "SELECT 1\0",
        "SELECT " + "(SELECT " * 400 + "nothing" + ")" * 400,
    ],
    ids=lambda sql: repr(sql[:30]),
)
def test_what_is_not_a_plain_select_is_refused_in_one_line(ask, tmp_path, sql):
    file = tmp_path / "private.csv"
    file.write_text("name\nkept from queries\n")
    answer = ask(sql.replace("{file}", str(file)))
    assert answer.status_code == 400, answer.text
    assert "\n" not in answer.json()["detail"]
    assert file.read_text() == "name\nkept from queries\n"
    assert len(ask("FROM processes").json()) == 2


def test_a_vast_request_is_refused(ask):
    assert ask("SELECT 1 --" + "x" * 5_000_000).status_code == 413


def test_a_long_query_is_stopped(ask):
    answer = ask(
        "SELECT sum(hash(a.range + b.range)) FROM range(10000000) a, range(10000000) b", timeout_seconds=0.2
    )
    assert "stopped after 0.2 s" in answer.json()["detail"]


@pytest.mark.parametrize("now_seconds", [1_799_177_940, 1_799_178_030], ids=["many fresh rows", "few"])
def test_a_query_over_more_than_fits_in_memory_uses_the_disk_or_names_the_setting(tmp_path, now_seconds):
    with closing(History(tmp_path / "history.duckdb")) as history:
        build(history, GeneratedFleet(300, 2), 1, now_seconds * SECOND_NS)
        stored_total = history.query("SELECT sum(count) AS total FROM windows")

    def answer(sql, memory_mb):
        options = "--data-dir", tmp_path, "--timeout", 300, "--format", "json"
        return heapwatch("query", sql, *options, HEAPWATCH_HISTORY_MEMORY_MB=memory_mb)

    # The hardest limits are those under which the rows nearly fit.
    for memory_mb in (300, 400):
        assert json.loads(answer("SELECT sum(count) AS total FROM windows", memory_mb).stdout) == stored_total
    assert "raise history_memory_mb" in answer("SELECT list(range) FROM range(100000000)", 200).stderr
