"""`heapwatch analyze` on the demo's real recordings, against a plain count of what they hold."""

import json
import lzma
import math
import re
import subprocess
import sys
from decimal import Decimal

import pytest

from heapwatch import analysis
from heapwatch.demo.tapes import RECORDINGS
from heapwatch_producers.reading.files import read_paths
from tests.app.stations import AWKWARD
from tests.support.generated_logs import G1Run
from tests.support.processes import heapwatch

HEALTHY, LEAK = RECORDINGS / "jvm-healthy.xz", RECORDINGS / "jvm-leak.xz"


def logged_pauses_ns(path):
    text = lzma.decompress(path.read_bytes()).decode()
    return sorted(int(Decimal(ms) * 10**6) for ms in re.findall(r"GC\(\d+\) Pause .* ([\d.]+)ms\n", text))


def test_json_has_the_logs_figures_its_findings_and_its_baseline():
    with LEAK.open("rb") as log:
        done = heapwatch("analyze", "-", "--json", "--baseline", HEALTHY, "--fail-on", "warning", stdin=log)
    assert done.returncode == 3, done.stderr
    [run] = json.loads(done.stdout)["processes"]
    pauses_ns = logged_pauses_ns(LEAK)
    assert (run["runtime"], run["pauses"]) == (
        "jvm",
        {
            "count": len(pauses_ns),
            "total_ns": sum(pauses_ns),
            "max_ns": pauses_ns[-1],
            "p50_ns": pytest.approx(pauses_ns[math.ceil(len(pauses_ns) * 0.5) - 1], rel=0.011),
            "p99_ns": pytest.approx(pauses_ns[math.ceil(len(pauses_ns) * 0.99) - 1], rel=0.011),
        },
    )
    assert sum(cause["count"] for cause in run["causes"]) == len(pauses_ns)
    assert run["findings"][0]["rule"] == "HeapLeak"
    assert {"severity", "summary", "evidence", "advice"} <= run["findings"][0].keys()
    assert run["baseline"]["ratios"]["pause_max_ns"] == pauses_ns[-1] / logged_pauses_ns(HEALTHY)[-1]


def test_a_healthy_run_passes_the_gate():
    done = heapwatch("analyze", HEALTHY, "--fail-on", "warning", "--baseline", HEALTHY)
    assert done.returncode == 0, done.stdout
    assert re.search(r"Longest pause .* \+0%", done.stdout)


def test_the_terminal_report_has_findings_first_and_names_as_text(tmp_path):
    named = tmp_path / AWKWARD.replace("/", "")
    named.write_bytes(LEAK.read_bytes())
    others = (
        RECORDINGS / f"{name}.xz" for name in ("art-healthy", "art-trace-1", "beam-fragment", "ghc-leak")
    )
    done = heapwatch("analyze", named, *others)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[0] in ("CRITICAL", "WARNING")
    assert r"[bold]';--\x1b[31m\n" in done.stdout
    assert "\x1b" not in done.stdout
    for words in ("biased sample", "Top methods", "binary_alloc", "AuditEntry", "Not evaluated"):
        assert words in done.stdout


def test_html_never_overwrites_a_log(tmp_path):
    log = tmp_path / "first.log"
    log.write_text("a log")
    done = heapwatch("analyze", "--html", log, LEAK)
    assert (done.returncode, "overwrite" in done.stderr, log.read_text()) == (1, True, "a log")


def test_json_needs_none_of_the_slow_imports():
    command = [sys.executable, "-X", "importtime", "-m", "heapwatch", "analyze", "--json", HEALTHY]
    imported = set(
        re.findall(r"\| +(\w+)\n", subprocess.run(command, capture_output=True, text=True, check=True).stderr)
    )
    assert "duckdb" in imported
    assert imported.isdisjoint({"fastapi", "faust", "httpx", "kafka", "plotly", "pydantic", "rich"})


def test_the_size_of_each_step_changes_no_figure(tmp_path, monkeypatch):
    for number in range(5):
        run = G1Run(gap_seconds=10**-number)
        (tmp_path / f"jvm{number}.log").write_text(run.header() + run.pauses(600))
    batches = list(read_paths([tmp_path], lambda note: None, lambda size_bytes: None))
    sql = "FROM windows ORDER BY process_id, metric, labels, start_ns"
    at_once = analysis.history_of(batches).query(sql)
    monkeypatch.setattr(analysis, "_EVENTS_PER_FOLD", 1)
    monkeypatch.setattr(analysis, "_ROWS_AT_ONCE", 1)
    assert analysis.history_of(batches).query(sql) == at_once
    assert sum(row["count"] for row in at_once if row["metric"] == "GcPause.duration_ns") == 3000
