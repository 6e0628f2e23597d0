"""How long each view of the page takes to load, over a generated day of 10,000 processes.

    python -m benchmarks.page [PROCESSES]

A load is timed in Chromium from the start of navigation until all that is in sight is drawn, charts included.
The browser has been to the page before, so its scripts are cached. The first visit is timed apart.
The rules and the upkeep run meanwhile, but no new windows arrive. The history takes 7 GB of disk.
"""

import json
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.big_history import WINDOW_NS, GeneratedFleet, build
from benchmarks.measuring import BUILD, RUNS, Result, under_limit
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.support.browser import Tab, chromium
from tests.support.processes import Processes, eventually

LIMIT_SECONDS = 1.0
# One whole cycle of the upkeep. A shorter run meets its largest merge, or misses it, by luck.
CYCLE_SECONDS = 600
RANGES = {"an hour": "now-1h", "a day": "now-1d"}


def run(processes: int = 10_000) -> list[Result]:
    BUILD.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as scratch:
        with closing(History(Path(scratch) / "history.duckdb")) as history:
            _fill(history, GeneratedFleet(processes))
        return measure(Path(scratch))


def _fill(history: History, fleet: GeneratedFleet) -> None:
    """Building takes minutes. Left behind by those, the server would spend the runs on catching up."""
    built_ns = time.time_ns()
    build(history, fleet, 24, built_ns)
    for start_ns in range(built_ns // WINDOW_NS * WINDOW_NS, time.time_ns() - WINDOW_NS, WINDOW_NS):
        history.store(fleet.window(start_ns))
    Upkeep(history, SinkSettings()).run(time.time_ns())


def measure(data_dir: Path) -> list[Result]:
    """Serves a history with `up`, whose rules and upkeep run meanwhile."""
    with Processes(data_dir, print_logs=False) as started, chromium(shutil.which("chromium")) as browser:
        up = started.role("up", "--data-dir", data_dir)
        listed = eventually(lambda: up.get("/api/v1/processes", limit=1))
        [process] = listed["processes"]
        views = {
            "fleet": "view=fleet",
            "service": f"view=service&service={process['service']}",
            "process": f"view=process&process={process['id']}",
            "sources": "view=sources",
        }
        size = f"{listed['total']:,} processes"
        first_visits = []
        for _ in range(RUNS):
            tab = Tab(browser)
            first_visits.append(_load_seconds(tab, f"{up.url}/?{views['process']}"))
            tab.page.close()
        results = [under_limit(f"process view, first visit, {size} (s)", median(first_visits), LIMIT_SECONDS)]
        tab = Tab(browser)
        tab.open(f"{up.url}/?{views['process']}")
        urls = {
            f"{name} view, {length}, {size} (s)": f"{up.url}/?{view}&from={start}"
            for name, view in views.items()
            for length, start in RANGES.items()
        }
        rounds, deadline = [], time.monotonic() + CYCLE_SECONDS
        while time.monotonic() < deadline:
            rounds.append([_load_seconds(tab, url) for url in urls.values()])
        for name, seconds in zip(urls, zip(*rounds, strict=True), strict=True):
            results.append(under_limit(name, median(seconds), LIMIT_SECONDS) | {"each": seconds})
        return results


def _load_seconds(tab: Tab, url: str) -> float:
    page = tab.open(url)
    if tab.errors or page.locator(".empty").count():
        raise RuntimeError(f"{url} showed no data: {tab.errors or page.inner_text('main')}")
    return float(page.evaluate("performance.getEntriesByName('screen drawn')[0].startTime")) / 1000


if __name__ == "__main__":
    print(json.dumps(run(*map(int, sys.argv[1:])), indent=2))
