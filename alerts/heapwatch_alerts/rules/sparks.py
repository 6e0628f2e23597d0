"""GHC sparks that never ran in parallel."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Scope, total
from heapwatch_alerts.wording import percent

_WASTE = {
    "dud": (
        "were duds",
        "The sparked values were already evaluated. Spark a value before anything forces it, and look for a "
        "bang or a strict field ahead of `par`.",
    ),
    "overflowed": (
        "overflowed the pool",
        "Sparks are made faster than they can run. Make fewer and larger ones: parListChunk, parBuffer, or a "
        "depth below which the code is sequential. +RTS -e enlarges the pool.",
    ),
    "gcd": (
        "were garbage collected",
        "Nothing used the sparked values, or they were evaluated before their sparks ran. Use the result "
        "that the strategy returns, not the original or a copy, and stop "
        "sparking below a size that is worth it.",
    ),
    "fizzled": (
        "fizzled",
        "The program needed the values before another capability took them. Do other work first (`pseq`), "
        "make each spark larger, and check that +RTS -N gives it more than one capability.",
    ),
    "pruned": (
        "were pruned",
        "They were evaluated elsewhere or never needed. Make fewer and larger sparks, and use their results.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class SparkWaste(Rule):
    runtimes = ("ghc",)

    # With two capabilities, the one that sparks takes back about half of the work itself.
    wasted_share: float = 0.7
    least_sparks: int = 100
    window_seconds: float = 300
    hold_seconds: float = 30

    def lacks(self, run: Run) -> str | None:
        return None if run.has("SparkStat.converted") else "no spark counts: build with -threaded"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        outcomes = ["converted", *_WASTE]
        sums = ", ".join(f"sum({total(f'SparkStat.{name}')}) AS {name}" for name in outcomes)
        rows = scope.rows([f"SparkStat.{name}" for name in outcomes], self.window_seconds)
        for row in scope.select(f"SELECT process_id, service, {sums} FROM {rows} GROUP BY ALL"):
            wasted = sum(row[name] or 0 for name in _WASTE)
            sparks = wasted + (row["converted"] or 0)
            if sparks < max(self.least_sparks, 1) or wasted < self.wasted_share * sparks:
                continue
            outcome = max(_WASTE, key={name: row[name] or 0 for name in _WASTE}.__getitem__)
            words, advice = _WASTE[outcome]
            yield self.finding(
                row,
                "warning",
                f"{sparks - wasted:,} of {sparks:,} sparks ran in parallel: "
                f"{percent(row[outcome] / sparks)} {words}.",
                {"outcome": outcome, "wasted_share": wasted / sparks}
                | {name: row[name] for name in outcomes},
                advice,
                wasted / sparks,
            )
