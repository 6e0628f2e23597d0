"""`make bench [CASE=...]`. Nothing else should be running on the machine."""

import importlib
import json

import click

from benchmarks.measuring import BUILD

CASES = ["fold", "read", "agent", "fleet", "page", "scaling"]


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
def main(cases: tuple[str, ...]) -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    for case in cases or CASES:
        results = importlib.import_module(f"benchmarks.{case}").run()
        (BUILD / f"{case}.json").write_text(json.dumps(results, indent=2) + "\n")
        for result in results:
            figures = (
                f"{key} {result[key]:.4g}"
                for key in ("ours", "peer", "ratio", "target")
                if result[key] is not None
            )
            click.echo(f"{'met   ' if result['met'] else 'MISSED'} {result['name']}: {', '.join(figures)}")


main()
