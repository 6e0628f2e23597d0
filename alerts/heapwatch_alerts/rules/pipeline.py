"""Faults in the watching itself: sources that stopped, and heapwatch behind or dropping data."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts.levels import ids
from heapwatch_alerts.model import Evidence, Finding
from heapwatch_alerts.rules.rule import MEBIBYTE, Rule, Run
from heapwatch_alerts.scope import Row, Scope, among, label, nanoseconds
from heapwatch_alerts.series import HOUR_SECONDS
from heapwatch_alerts.wording import duration, size
from heapwatch_schemas.envelope import PIPELINE

_HEARTBEATS = "SourceStatus.lag_bytes"
_ONLY_LIVE = "it applies only to live data"
# When most of at least so many hosts fall silent together, the fault is heapwatch's and not theirs.
_LEAST_HOSTS_FOR_OUTAGE = 5
_SILENT_SECONDS = 120
# Skips that mean data was lost on the way, as against input that could not be understood.
_LOSSES = "(?i)spool|rotated|retention|lost|dropped|days late"


def _silent(scope: Scope, silent_seconds: float, window_seconds: float) -> list[Row]:
    """Processes whose heartbeats stopped with no word that they, or all their sources, had ended."""
    scope = scope.reaching(window_seconds)
    quiet = scope.select(
        f"SELECT process_id FROM judged WHERE to_ns < {(scope.now_ns or 0) - nanoseconds(silent_seconds)}"
    )
    if not quiet:
        return []
    rows = scope.rows(
        [_HEARTBEATS, "ProcessExit.events"], _SILENT_SECONDS, (row["process_id"] for row in quiet)
    )
    return scope.select(
        f"""SELECT process_id, service, to_ns, host FROM (
            SELECT process_id, service, to_ns, metric, arg_max({label("state")}, last_time_ns) AS state
            FROM {rows} GROUP BY process_id, service, to_ns, metric, {label("source")}
        ) JOIN (SELECT id AS process_id, host FROM processes) USING (process_id)
        GROUP BY ALL HAVING bool_and(metric = '{_HEARTBEATS}') AND bool_or(state != 'ended')"""
    )


def _hosts_lost(scope: Scope, silent: list[Row]) -> int:
    """How many hosts are wholly silent, if that is most of the fleet; otherwise zero."""
    hosts = {row["host"] for row in silent}
    if len(hosts) < _LEAST_HOSTS_FOR_OUTAGE:
        return 0
    since_ns = (scope.now_ns or 0) - nanoseconds(_SILENT_SECONDS)
    heard = {
        row["host"]
        for row in scope.query(f"SELECT DISTINCT host FROM processes WHERE last_seen_ns >= {since_ns}")
    }
    lost = len(hosts - heard)
    return lost if lost >= max(len(heard), _LEAST_HOSTS_FOR_OUTAGE) else 0


@dataclass(frozen=True, kw_only=True)
class SourceSilent(Rule):
    # After a restart the server first has to catch up, so the hold time must really pass.
    judges_data = False

    silent_seconds: float = _SILENT_SECONDS
    # After this long the process is taken to be gone, as when its host was retired.
    window_seconds: float = HOUR_SECONDS
    hold_seconds: float = 30
    keep_seconds: float = 0

    def lacks(self, run: Run) -> str | None:
        return _ONLY_LIVE

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        if scope.now_ns is None or scope.lag_seconds > self.silent_seconds / 2:
            return
        silent = _silent(scope, self.silent_seconds, self.window_seconds)
        for row in [] if _hosts_lost(scope, silent) else silent:
            silent_ns = scope.now_ns - row["to_ns"]
            yield self.finding(
                row,
                "warning",
                f"No data has come for {duration(silent_ns)}, and the process was not seen to end.",
                {"silent_ns": silent_ns, "host": row["host"]},
                "Check that the host is up, that its clock is right, and that its agent runs and reaches "
                "Kafka (heapwatch doctor).",
                silent_ns,
            )
        yield from self._failing(scope, {row["process_id"] for row in silent})

    def _failing(self, scope: Scope, silent: set[int]) -> Iterator[Finding]:
        """Processes none of whose sources could be read for the whole time.

        A discovered JVM that offers nothing to read is no fault: nobody asked for it, and nothing stopped.
        """
        is_failing = f"{label('state')} = 'failing'"
        failing = scope.select(
            f"""SELECT DISTINCT process_id FROM {scope.rows([_HEARTBEATS], self.silent_seconds)}
            WHERE {is_failing} AND NOT {among("process_id", silent)}"""
        )
        if not failing:
            return
        rows = scope.rows([_HEARTBEATS, "ProcessExit.events"], self.window_seconds, ids(failing))
        for row in scope.select(
            f"""SELECT process_id, service, arg_max({label("source")}, last_time_ns) AS source,
                arg_max({label("advice")}, last_time_ns) AS advice
            FROM {rows} GROUP BY process_id, service
            HAVING bool_and(metric = '{_HEARTBEATS}')
                AND bool_and({is_failing} OR last_time_ns <= to_ns - {nanoseconds(self.silent_seconds)})
                AND NOT bool_and({is_failing} AND {label("channel")} IS NOT DISTINCT FROM 'hsperfdata')"""
        ):
            advice = row["advice"] or "See the agent's log."
            yield self.finding(
                row, "warning", f"{row['source']} cannot be read.", {"source": row["source"]}, advice, 0
            )


@dataclass(frozen=True, kw_only=True)
class PipelineLagging(Rule):
    judges_data = False

    lag_seconds: float = 60
    unread_bytes: int = 64 * MEBIBYTE
    window_seconds: float = 300
    hold_seconds: float = 60

    def lacks(self, run: Run) -> str | None:
        return _ONLY_LIVE

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        """Its one finding belongs to the service "heapwatch", whose settings it takes."""
        if scope.now_ns is None or (scope.services is not None and PIPELINE.service not in scope.services):
            return
        faults = list(self._faults(Scope(scope.query, scope.now_ns, lag_seconds=scope.lag_seconds)))
        if faults:
            evidence = {key: value for _, each, _ in faults for key, value in each.items()}
            yield self.finding(
                {"service": PIPELINE.service},
                "critical" if "silent_hosts" in evidence else "warning",
                " ".join(summary for summary, _, _ in faults),
                evidence,
                " ".join(advice for _, _, advice in faults),
                0,
            )

    def _faults(self, scope: Scope) -> Iterator[tuple[str, Evidence, str]]:
        if scope.lag_seconds >= self.lag_seconds:
            lag_ns = nanoseconds(scope.lag_seconds)
            yield (
                f"The server is {duration(lag_ns)} behind its input.",
                {"lag_ns": lag_ns},
                "Give the server more processor time or a faster disk.",
            )
        elif hosts := _hosts_lost(scope, _silent(scope, _SILENT_SECONDS, HOUR_SECONDS)):
            yield (
                f"No recent data has come from {hosts} hosts, which is most of the fleet.",
                {"silent_hosts": hosts},
                "Check Kafka, Redis and the workers' lag (heapwatch doctor).",
            )
        [unread] = scope.select(
            f"""SELECT count(*) AS processes, sum(unread_bytes) AS unread_bytes FROM (
                SELECT min(min) AS unread_bytes FROM {scope.rows([_HEARTBEATS], 60)} GROUP BY process_id,
                    labels
            ) WHERE unread_bytes >= {self.unread_bytes}"""
        )
        if unread["processes"]:
            yield (
                f"Agents are {size(unread['unread_bytes'])} behind the files that they follow.",
                {"unread_bytes": unread["unread_bytes"]},
                "Give the agents more processor time, or log fewer tags.",
            )
        losses = scope.query(
            f"""SELECT {label("reason")} AS reason, sum(sum) AS records FROM windows
            WHERE metric = 'Skipped.records' AND last_time_ns BETWEEN $from_ns AND $to_ns
                AND (process_id = {PIPELINE.id} OR regexp_matches({label("reason")}, '{_LOSSES}'))
            GROUP BY ALL ORDER BY records DESC, reason""",
            from_ns=(scope.now_ns or 0) - nanoseconds(self.window_seconds),
            to_ns=scope.now_ns,
        )
        if losses:
            listed = "; ".join(f"{row['reason']} ({row['records']:,})" for row in losses[:3])
            yield (
                f"Data was dropped: {listed}.",
                {"dropped_records": sum(row["records"] for row in losses)},
                "The page lists each loss by process; refused messages are on the dead-letter topic.",
            )


@dataclass(frozen=True, kw_only=True)
class Heartbeat(Rule):
    """Always fires, so that whoever receives it can tell when this server is dead."""

    every_seconds = 2
    judges_data = False

    enabled: bool = False
    keep_seconds: float = 0

    def lacks(self, run: Run) -> str | None:
        return _ONLY_LIVE

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        if scope.is_live and (scope.services is None or PIPELINE.service in scope.services):
            advice = "Nothing is wrong. Route this to a dead man's switch, which pages when it stops."
            yield self.finding({"service": PIPELINE.service}, "info", "Alerts are being sent.", {}, advice, 0)
