"""The `heapwatch` command."""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from heapwatch.printable import printable
from heapwatch_core.errors import HeapwatchError

# Summaries stand here so that --help imports no command.
_COMMANDS = {
    "up": "Run the whole product on this machine, with no broker.",
    "analyze": "Report on finished logs, recordings and traces.",
    "events": "Print the events in files as JSON Lines.",
    "agent": "Read this host's runtimes, and publish their events to Kafka.",
    "worker": "Fold the events topic into windows.",
    "server": "Keep the history, serve the page and the API, and raise alerts.",
    "query": "Run read-only SQL over the history.",
    "rules": "Check alert rules, and try them on past data.",
    "schemas": "List, check and register the Avro schemas.",
    "doctor": "Name what is unreachable, not permitted or unsafely set.",
}


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"heapwatch.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            # Flushes. Left until exit, a failed write would come as a traceback.
            click.echo(nl=False)
        except HeapwatchError as error:
            raise click.ClickException(printable(str(error))) from error
        except RuntimeError as error:
            # What DuckDB makes of a Ctrl-C that comes during a query.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise
        except BrokenPipeError:
            # The reader has had enough, and click ends quietly.
            raise
        except OSError as error:
            with suppress(OSError):
                sys.stdout.close()
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}")) from error


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="heapwatch")
def main() -> None:
    """GC and memory monitoring for JVM, GHC, BEAM and Android processes."""
    # After `<&-` or `>&-` a stream is None, and the next file or socket to be opened would take its number.
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
