"""Memory that a BEAM allocator holds and does not use."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules.rule import MEBIBYTE, Rule, Run
from heapwatch_alerts.scope import Scope, label, total
from heapwatch_alerts.wording import percent, size

_CARRIERS, _BLOCKS = "CarrierStat.carrier_bytes", "CarrierStat.block_bytes"
# The letter that names an allocator in the emulator's +M flags.
_LETTERS = {
    "binary": "B",
    "std": "D",
    "ets": "E",
    "fix": "F",
    "eheap": "H",
    "ll": "L",
    "driver": "R",
    "sl": "S",
}


@dataclass(frozen=True, kw_only=True)
class CarrierFragmentation(Rule):
    runtimes = ("beam",)

    unused_share: float = 0.5
    unused_bytes: int = 32 * MEBIBYTE
    window_seconds: float = 300
    hold_seconds: float = 30

    def lacks(self, run: Run) -> str | None:
        return None if run.has(_CARRIERS) and run.has(_BLOCKS) else "no carrier sizes were reported"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        # Carriers move to the pool and back, so the kinds are added up before they are compared. Each
        # allocator is then judged by its best moment, since a burst that is freed again is no
        # fragmentation. A trace reports lone instances and leaves the pool out, so it cannot be judged.
        allocators = f"""(
            SELECT process_id, service, allocator, sum(carriers) AS carrier_bytes,
                carrier_bytes - sum(blocks) AS unused_bytes, unused_bytes / carrier_bytes AS unused_share,
                sum(carriers) FILTER (kind = 'mbcs_pool') AS pooled_bytes
            FROM (
                SELECT process_id, service, start_ns, {label("allocator")} AS allocator, {label("kind")}
                    AS kind,
                    arg_max({total(_CARRIERS, column="last")}, last_time_ns) AS carriers,
                    arg_max({total(_BLOCKS, column="last")}, last_time_ns) AS blocks
                FROM {scope.closing_rows([_CARRIERS, _BLOCKS], self.window_seconds)}
                WHERE {label("lone_instance")} IS NULL GROUP BY ALL
            ) WHERE blocks IS NOT NULL AND allocator IS NOT NULL
            GROUP BY process_id, service, allocator, start_ns HAVING carrier_bytes > 0
            QUALIFY row_number() OVER (PARTITION BY process_id, allocator ORDER BY
                least(unused_bytes / {self.unused_bytes or 1}, unused_share / {self.unused_share or 1})) = 1
        )"""
        condition = f"unused_bytes >= {self.unused_bytes} AND unused_share >= {self.unused_share}"
        for row in scope.worst(allocators, condition, "unused_bytes"):
            flag = "+M" + _LETTERS.get(row["allocator"].removesuffix("_alloc"), "u")
            yield self.finding(
                row,
                "warning",
                f"{row['allocator']} holds {size(row['carrier_bytes'])} in carriers, of which "
                f"{size(row['unused_bytes'])} ({percent(row['unused_share'])}) is unused.",
                {key: value for key, value in row.items() if key not in ("process_id", "service")},
                "A few long-lived blocks keep mostly empty carriers from being freed. Copy what outlives a "
                f"burst (binary:copy/1 for binaries), or try smaller carriers ({flag}lmbcs 512) and an "
                f"address-order strategy ({flag}as aobf).",
                row["unused_bytes"],
            )
