"""What one evaluation of each rule costs over a history, such as one from big_history.py.

python -m benchmarks.rule_costs DATA_DIR [RULE...]
"""

import time
from contextlib import closing
from pathlib import Path

import click

from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_sinks.history.store import History


@click.command(help=__doc__)
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
def main(data_dir: Path, names: tuple[str, ...]) -> None:
    rulebook = Rulebook()
    with closing(History(data_dir / "history.duckdb", read_only=True)) as history:
        [newest] = history.query("SELECT max(last_seen_ns) AS time_ns FROM processes")
        for name in names or rulebook.rules:
            costs = []
            for _ in range(2):
                began = time.process_time()
                findings = rulebook.evaluate(name, Scope(history.query, newest["time_ns"]))
                costs.append(time.process_time() - began)
            click.echo(f"{name:22} {min(costs):6.2f} CPU-seconds, {len(findings)} findings")


if __name__ == "__main__":
    main()
