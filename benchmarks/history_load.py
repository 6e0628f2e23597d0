"""Stores a generated fleet's windows with upkeep running beside, then times the usual queries.

    python -m benchmarks.history_load --processes 10000 --hours 24 --minutes 20

The clock is simulated, so it runs as fast as it can. A tenth of the processes is replaced each minute.
"""

import resource
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import click

from benchmarks.big_history import PAUSE, WINDOW_NS, GeneratedFleet, build
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings

# Just before a full hour, so that even a short run moves rows between all but the last tiers.
_START_NS = 20_000 * DAY_NS - 5 * MINUTE_NS


def _store(history: History, fleet: GeneratedFleet, minutes: int) -> None:
    upkeep, waits, generating = Upkeep(history, SinkSettings()), [], 0.0
    began = time.process_time()
    with ThreadPoolExecutor(1) as beside:
        running = beside.submit(upkeep.run, _START_NS)
        for start_ns in range(_START_NS, _START_NS + minutes * MINUTE_NS, WINDOW_NS):
            before = time.thread_time()
            fleet.replace(0.1 * WINDOW_NS / MINUTE_NS)
            parts = fleet.window(start_ns)
            generating += time.thread_time() - before
            before = time.monotonic()
            history.store(parts)
            waits.append(time.monotonic() - before)
            if start_ns % (5 * MINUTE_NS) == MINUTE_NS:
                running.result()
                running = beside.submit(upkeep.run, start_ns)
        running.result()
    share = (time.process_time() - began - generating) / (minutes * 60)
    print(f"store and upkeep: {share:.1%} of a core")
    print(f"storing one window: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")


def _query(history: History, now_ns: int) -> None:
    [process] = history.query("FROM processes ORDER BY last_seen_ns - first_seen_ns DESC, id LIMIT 1")
    in_service, pauses = f"service = '{process['service']}'", f"metric = '{PAUSE}'"

    def since(span_ns: int) -> str:
        return f"start_ns + width_ns > {now_ns - span_ns}"

    queries = {
        "pauses by service, all time": merge_sql(f"(FROM service_windows WHERE {pauses})", ["service"]),
        "pauses of one service's processes, all time": merge_sql(
            f"(FROM windows WHERE {pauses} AND {in_service})", ["process_id"]
        ),
        "all of one process, all time": f"""SELECT metric, start_ns // {600 * SECOND_NS}, sum(sum), max(max),
            arg_max(last, last_time_ns) FROM windows
            WHERE {in_service} AND process_id = {process["id"]} GROUP BY ALL""",
        "longest pause of every process, 5 minutes": f"""SELECT process_id, max(max) FROM windows
            WHERE {pauses} AND {since(5 * MINUTE_NS)} GROUP BY ALL""",
        "floor of every process, 6 hours": f"""SELECT process_id, regr_slope(min, start_ns) FROM windows
            WHERE metric = 'HeapFloor.live_bytes' AND {since(6 * HOUR_NS)} GROUP BY ALL""",
    }
    for name, sql in queries.items():
        wall, cpu = time.monotonic(), time.process_time()
        history.query(sql)
        print(f"{name}: {time.monotonic() - wall:.3f} s ({time.process_time() - cpu:.3f} s of CPU)")


@click.command(help=__doc__)
@click.option("--processes", default=10_000, show_default=True)
@click.option("--hours", default=24.0, show_default=True, help="The history to begin with.")
@click.option("--minutes", default=20, show_default=True, help="How much to store on top of it.")
def main(processes: int, hours: float, minutes: int) -> None:
    with tempfile.TemporaryDirectory() as folder, closing(History(Path(folder, "history.duckdb"))) as history:
        fleet = GeneratedFleet(processes)
        build(history, fleet, hours, _START_NS)
        _store(history, fleet, minutes)
        _query(history, _START_NS + minutes * MINUTE_NS)
        disk = sum(file.stat().st_size for file in Path(folder).glob("history.*") if file.is_file())
        print(f"disk: {disk / 1e6:,.0f} MB, {disk / processes / 1e6:.2f} MB a process")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")


if __name__ == "__main__":
    main()
