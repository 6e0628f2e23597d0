import signal
import sys
from typing import Any

import click
lazy import pyarrow as pa
lazy from rich.box import SIMPLE_HEAD
lazy from rich.table import Table

from heapwatch import flags
from heapwatch.printable import printable
from heapwatch_core.errors import HeapwatchError
lazy from heapwatch import client
lazy from heapwatch.reports.text import inert, show
lazy from heapwatch.settings import Settings, load_settings
lazy from heapwatch.sql.results import cell_text, encoded, plain_rows
lazy from heapwatch.sql.sandbox import run_query
lazy from heapwatch_sinks.history.store import History

_MOST_TABLE_ROWS = 1000


@click.command("query")
@click.argument("sql")
@click.option(
    "--format", "result_format", type=click.Choice(["table", "csv", "json", "parquet"]), default="table"
)
@click.option(
    "--timeout", type=click.FloatRange(0, 300, min_open=True), default=10, help="Seconds; 10 by default."
)
@flags.data_dir
@click.option("--listen", metavar="HOST:PORT", help="Ask the server at this address.")
@flags.config
def command(sql: str, result_format: Any, timeout: float, **given: Any) -> None:
    """Run one read-only SELECT over the history, whether or not its server is running.

    The views are processes, windows, service_windows and pauses. 'DESCRIBE pauses' lists a view's columns.
    """
    if result_format == "parquet" and sys.stdout.isatty():
        raise HeapwatchError("Parquet is binary: send it to a file with > FILE")
    settings = load_settings(given)
    # Python hears no Ctrl-C while Arrow waits for rows, and a query leaves nothing to tidy up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    table = _answer(settings, sql, timeout, names_server=bool(given["listen"]))
    if result_format == "table":
        _print(table)
    elif sys.stdout.isatty():
        # A file of CSV keeps a name's escape codes, which a terminal would obey.
        for line in encoded(table, result_format).decode().splitlines():
            click.echo(printable(line))
    else:
        sys.stdout.buffer.write(encoded(table, result_format))


def _answer(settings: Settings, sql: str, seconds: float, *, names_server: bool) -> pa.Table:
    def read(history: History) -> pa.Table:
        with history.cursor() as cursor:
            return run_query(cursor, sql, seconds)

    def ask_server() -> pa.Table:
        question = {"sql": sql, "format": "arrow", "timeout_seconds": seconds}
        return pa.ipc.open_stream(client.post(settings, "/api/v1/query", question, seconds + 60)).read_all()

    return ask_server() if names_server else client.from_history(settings, read, ask_server)


def _print(table: pa.Table) -> None:
    rows = list(plain_rows(table.slice(0, _MOST_TABLE_ROWS)))
    shown = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, name in enumerate(table.column_names):
        is_number = any(type(row[at]) in (int, float) for row in rows)
        shown.add_column(inert(name), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        shown.add_row(*(inert("NULL" if value is None else cell_text(value)) for value in row))
    show([shown])
    if table.num_rows > len(rows):
        click.echo(f"the first {len(rows)} of {table.num_rows} rows: --format csv gives all", err=True)
