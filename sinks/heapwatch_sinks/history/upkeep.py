"""Keeps the history small: moves rows to wider tiers as they age, and deletes what has expired."""

from itertools import pairwise

from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS
from heapwatch_sinks.history.store import LONG_LOG_BYTES, History
from heapwatch_sinks.history.tables import FAMILIES, OF_PROCESSES, OF_SERVICES, TIERS, Tier
from heapwatch_sinks.history.tiers import move_rows
from heapwatch_sinks.settings import SinkSettings

# A day longer than an event may be late, so that whatever a lost mark lets through is refused.
MARKS_KEPT_NS = 8 * DAY_NS
# A service that comes back later than this starts its totals again, which scrapers take as a restart.
_TOTALS_KEPT_NS = 400 * DAY_NS
# Late rows are swept up this often at least. They are exact meanwhile, only not yet merged.
_SWEEP_NS = 5 * MINUTE_NS
# A merge and its sort take up to 1 kB a row, and should leave most of the memory to the queries.
_ROWS_PER_MB = 400


class Upkeep:
    def __init__(self, history: History, settings: SinkSettings) -> None:
        self._history, self._settings = history, settings
        self._most_rows = settings.history_memory_mb * _ROWS_PER_MB
        self._swept_ns: int | None = None
        self._expired_ns: int | None = None
        self._has_deleted = False

    def run(self, now_ns: int) -> None:
        """Does what is due, which may take long. Only checkpoints hold `store` up, and queries go on."""
        sweep_ns = (now_ns - TIERS[1].age_ns) // _SWEEP_NS
        if sweep_ns != self._swept_ns:
            self._has_deleted = True
            self._sweep(now_ns)
            self._swept_ns = sweep_ns
        if self._history.checkpoint(0 if self._has_deleted else LONG_LOG_BYTES):
            self._has_deleted = False

    def _sweep(self, now_ns: int) -> None:
        # First, as it is the step that frees the most disk.
        if now_ns // HOUR_NS != self._expired_ns:
            self._expire(now_ns)
        for source, target in pairwise(TIERS):
            for family in FAMILIES:
                until_ns = self.until_ns(target, now_ns)
                move_rows(self._history, family, source, target, until_ns, self._most_rows)
        self._expired_ns = now_ns // HOUR_NS

    def until_ns(self, tier: Tier, now_ns: int) -> int:
        """Rows that start before this belong in `tier`, or in a wider one."""
        age_ns = tier.age_ns * self._settings.history_detail if tier.width_ns else tier.age_ns
        return (now_ns - age_ns) // tier.stretch_ns * tier.stretch_ns

    def _expire(self, now_ns: int) -> None:
        until_ns = (now_ns - self._settings.retention_days * DAY_NS) // HOUR_NS * HOUR_NS
        with self._history.transaction() as cursor:
            cursor.execute(f"""
                DELETE FROM processes WHERE last_seen_ns < {until_ns};
                DELETE FROM progress WHERE kind = 'marks' AND written_ns < {now_ns - MARKS_KEPT_NS}
            """)
        # A process may say only once what it runs on, so its latest word stays for as long as it is known.
        is_info = "metric LIKE 'ProcessInfo.%'"
        statements = [
            f"""CREATE TEMP TABLE latest_info AS
            SELECT process_id, metric, max(last_time_ns) AS last_time_ns FROM windows
            WHERE {is_info} AND process_id IN (SELECT id FROM processes) GROUP BY ALL"""
        ]
        # Fresh rows have yet to join the totals.
        for tier in TIERS[1:]:
            statements += [
                f"DELETE FROM {OF_SERVICES.table(tier)} WHERE start_ns < {until_ns}",
                f"DELETE FROM {OF_PROCESSES.table(tier)} WHERE start_ns < {until_ns} AND NOT {is_info}",
                f"""DELETE FROM {OF_PROCESSES.table(tier)} AS old
                WHERE start_ns < {until_ns} AND {is_info} AND NOT EXISTS (
                    FROM latest_info AS kept WHERE kept.process_id = old.process_id
                        AND kept.metric = old.metric AND kept.last_time_ns = old.last_time_ns
                )""",
            ]
        statements.append(
            f"""DELETE FROM stored.totals WHERE service IN (
                SELECT service FROM service_totals GROUP BY ALL
                HAVING max(last_time_ns) < {min(until_ns, now_ns - _TOTALS_KEPT_NS)}
            )"""
        )
        with self._history.cursor() as cursor:
            cursor.execute("; ".join(statements))
