"""A floor that keeps rising."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapwatch_alerts import floors
from heapwatch_alerts.conditions import IS_LIVE
from heapwatch_alerts.floor_history import census_totals, read_floors
from heapwatch_alerts.floors import Floor, Trend
from heapwatch_alerts.levels import ids
from heapwatch_alerts.model import Evidence, Finding, Severity
from heapwatch_alerts.rises import Rise, find_rise
from heapwatch_alerts.rules.rule import Rule, Run
from heapwatch_alerts.scope import Row, Scope, label, nanoseconds, total
from heapwatch_alerts.series import DAY_SECONDS, HOUR_SECONDS
from heapwatch_alerts.wording import duration, percent, size, span
from heapwatch_core.aggregates.metric_names import CENSUS, FLOORS
from heapwatch_core.clock import HOUR_NS, MINUTE_NS, SECOND_NS

_START_UP_NS = 5 * SECOND_NS
_ADVICE = {
    "jvm": "Take two class histograms some minutes apart (jcmd PID GC.class_histogram), and find what holds "
    "the class that grows in a heap dump. A larger heap or a restart only buys time.",
    "ghc": "Profile with +RTS -hT or -hi. Growing THUNK or STACK bands point to a lazy accumulator: force it "
    "with foldl', a bang or a strict field. A growing constructor points to a structure that is never "
    "pruned.",
    "beam": "See which part of erlang:memory() grows, then look for a long mailbox, an ETS table that is "
    "never pruned, or binaries held by an idle process.",
    "art": "Capture a heap dump, and look for retained activities, fragments and bitmaps.",
}


@dataclass(frozen=True, kw_only=True)
class HeapLeak(Rule):
    has_fallback = True

    least_growth_bytes: int = floors.LEAST_GROWTH_BYTES
    least_growth_share: float = floors.LEAST_GROWTH_SHARE
    # Times until the heap is full.
    critical_seconds: float = 4 * HOUR_SECONDS
    warning_seconds: float = 60 * DAY_SECONDS
    # A cache that fills looks like a leak, so a process this young must have used up half its room.
    warm_up_seconds: float = 600
    window_seconds: float = floors.LOOKBACK_SECONDS
    hold_seconds: float = 60
    keep_seconds: float = 600

    def lacks(self, run: Run) -> str | None:
        if run.samples.get(FLOORS, 0) < 3 and not run.has(CENSUS):
            return "it needs the heap in use after at least 3 collections"
        if not run.live_floors and not run.has(CENSUS):
            return "no collection reclaimed the old generation, so garbage cannot be told from live data"
        return None if run.span_ns else "it needs samples from at least 3 moments"

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        suspects = self._suspects(scope)
        read = read_floors(scope, self.window_seconds, ids(suspects)) if suspects else {}
        for row in suspects:
            if (floor := read.get(row["process_id"])) is None:
                continue
            # A Haskell program's whole heap may be a few megabytes, and its readings are exact.
            least_bytes = self.least_growth_bytes / (
                4 if row["runtime"] == "ghc" and not scope.is_live else 1
            )
            if rise := floor.rise(least_bytes, self.least_growth_share, finished=not scope.is_live):
                yield self._confirmed(scope, row, floor, rise)
            elif not scope.is_live:
                yield from self._unconfirmed(scope, row, floor)

    def _suspects(self, scope: Scope) -> list[Row]:
        """Live, only a floor that is still reported and lately set a record is worth a closer look."""
        if not scope.is_live:
            return scope.select("FROM judged")
        history_ns = f"least(to_ns - first_seen_ns, {nanoseconds(self.window_seconds)})"
        readings = f"""(
            SELECT process_id, first_seen_ns, to_ns, last_time_ns AS time_ns, min AS low,
                if({IS_LIVE}, sum / count, NULL) AS value
            FROM {scope.rows([FLOORS], self.window_seconds)}
            UNION ALL SELECT process_id, first_seen_ns, to_ns, time_ns, value, value
            FROM {census_totals(scope.rows([CENSUS], self.window_seconds))}
        )"""
        # Means over spans that widen with age, or the noise of the latest readings would set records.
        width_ns = f"""least({history_ns} / 16 + 1, {HOUR_NS},
            2 ** floor(log2(greatest((to_ns - time_ns) / 2, {5 * MINUTE_NS}))))"""
        spans = f"""(
            SELECT process_id, (to_ns - time_ns) / {history_ns} < 0.5 AS is_recent, avg(value) AS value,
                min(low) AS low, min(to_ns - time_ns) AS least_age_ns, max(to_ns - time_ns) AS age_ns,
                count(*) AS readings
            FROM {readings} WHERE (to_ns - time_ns) / {history_ns} < 0.9
            GROUP BY process_id, is_recent, {width_ns}, floor((to_ns - time_ns) / {width_ns})
        )"""
        return scope.select(
            f"""FROM judged SEMI JOIN (
                SELECT process_id FROM {spans} GROUP BY process_id
                HAVING max(value) FILTER (is_recent) > 1.025 * coalesce(max(value) FILTER (NOT is_recent), 0)
                    AND max(value) - min(low) >= greatest(
                        {self.least_growth_bytes}, {self.least_growth_share} * min(low)) / 2
                    AND min(least_age_ns) < greatest({10 * MINUTE_NS}, 2 * max(age_ns) / sum(readings))
            ) USING (process_id)"""
        )

    def _confirmed(self, scope: Scope, row: Row, floor: Floor, rise: Rise) -> Finding:
        trend = floor.trend(rise, row["to_ns"])
        left_ns = max(trend.full_at_ns - row["to_ns"], 0) if trend.full_at_ns and row["timed"] else None
        severity, doubt = self._severity(scope, row, trend, left_ns, rise)
        summary = (
            f"The heap's floor rose from {size(trend.from_bytes)} to {size(trend.to_bytes)} in "
            f"{span(row, trend.to_ns - trend.from_ns)}"
        )
        evidence = _evidence(row, trend) | {"full_in_ns": left_ns}
        if band := self._growing_band(scope, row, trend):
            summary += f", {size(band['growth_bytes'])} of it in {band['band']}"
            evidence |= {"band": band["band"], "band_growth_bytes": band["growth_bytes"]}
        if trend.limit_bytes and left_ns is not None:
            when = f"in about {duration(left_ns)}" if left_ns >= SECOND_NS else "now"
            summary += f". At that rate the {size(trend.limit_bytes)} heap is full {when}"
        weight = rise.per_second / max((trend.limit_bytes or 2 * trend.to_bytes) - trend.to_bytes, 1)
        advice = _ADVICE.get(row["runtime"], "Find what holds the memory.")
        return self.finding(row, severity, f"{summary}.{doubt}", evidence, advice, weight)

    def _severity(
        self, scope: Scope, row: Row, trend: Trend, left_ns: int | None, rise: Rise
    ) -> tuple[Severity, str]:
        age_ns, span_ns = row["to_ns"] - row["first_seen_ns"], trend.to_ns - trend.from_ns
        is_pressing = left_ns is not None and left_ns <= span_ns
        if rise.is_slowing and not is_pressing:
            return "info", " The rise has slowed, as it does when a cache fills."
        if age_ns < nanoseconds(self.warm_up_seconds) and not is_pressing:
            # A finished run will tell no more, so there only a rise within a start-up's time is excused.
            is_starting = row["runtime"] != "ghc" and row["timed"] and span_ns < _START_UP_NS
            return "info" if scope.is_live or is_starting else "warning", " It may still be warming up."
        if left_ns is not None and left_ns <= nanoseconds(self.critical_seconds):
            return "critical", ""
        if rise.may_be_daily and row["timed"]:
            return "info", " So far it may be a daily load cycle."
        return "info" if (left_ns or 0) > nanoseconds(self.warning_seconds) else "warning", ""

    def _growing_band(self, scope: Scope, row: Row, trend: Trend) -> Row | None:
        if row["runtime"] != "ghc":
            return None
        third_ns = (trend.to_ns - trend.from_ns) // 3
        early, late = (
            f"last_time_ns <= {trend.from_ns + third_ns}",
            f"last_time_ns >= {trend.to_ns - third_ns}",
        )
        # Means over the first and the last third, whose middles are two thirds of the rise apart. A band that
        # is missing from a census is empty in it.
        bands = scope.select(
            f"""SELECT band, 1.5 * (late_bytes / max(lates) OVER () - early_bytes / max(earlies) OVER ())
                AS growth_bytes
            FROM (
                SELECT {label("band")} AS band,
                    coalesce(sum(sum) FILTER ({early}), 0) AS early_bytes,
                    coalesce(sum(count) FILTER ({early}), 1) AS earlies,
                    sum(sum) FILTER ({late}) AS late_bytes, sum(count) FILTER ({late}) AS lates
                FROM {scope.rows([CENSUS], self.window_seconds, [row["process_id"]])}
                WHERE start_ns + width_ns > {trend.from_ns} AND start_ns <= {trend.to_ns} GROUP BY band
            ) QUALIFY growth_bytes > 0 ORDER BY growth_bytes DESC, band LIMIT 1"""
        )
        most_bytes = trend.to_bytes - trend.from_bytes
        return bands[0] | {"growth_bytes": min(bands[0]["growth_bytes"], most_bytes)} if bands else None

    def _unconfirmed(self, scope: Scope, row: Row, floor: Floor) -> Iterator[Finding]:
        """A run that filled much of its heap, and ended before two collections looked at what it kept."""
        limit = floor.limits.max_bytes or floor.limits.capacity_bytes
        upper = floor.upper
        if upper is None or not limit:
            return
        looks = floor.live and floor.live.only(floor.live.seconds > upper.seconds[0] + upper.span_seconds / 5)
        live_bytes = None
        if looks and len(looks.seconds):
            if len(looks.seconds) > 1 or looks.seconds[0] < upper.seconds[-1] - 0.4 * upper.span_seconds:
                return
            upper, live_bytes = upper.only(upper.seconds < looks.seconds[0]), looks.values[0]
        rise = find_rise(upper, max(self.least_growth_bytes, limit / 5), self.least_growth_share, None)
        if rise is None or (live_bytes is not None and live_bytes < (rise.from_value + rise.to_value) / 2):
            return
        trend = floor.trend(rise, row["to_ns"])
        survival = self._old_age_survival(scope, row)
        is_kept = live_bytes is None and survival is not None and survival >= 0.995
        verdict = "No collection has reclaimed the old generation since, so this may be garbage."
        if live_bytes is not None:
            verdict = f"{size(live_bytes)} was then found live, but one reading cannot tell it from a cache."
        elif is_kept:
            verdict = (
                f"Of what survived three collections, {percent(survival or 0)} survived each further one."
            )
        yield self.finding(
            row,
            "warning" if is_kept else "info",
            f"The heap in use after collections rose from {size(trend.from_bytes)} to {size(trend.to_bytes)} "
            f"in {span(row, trend.to_ns - trend.from_ns)}. {verdict}",
            _evidence(row, trend) | {"basis": "upper_bound", "survival_share": survival},
            "Force one full collection to see what is live (jcmd PID GC.run). " + _ADVICE["jvm"],
            0,
        )

    def _old_age_survival(self, scope: Scope, row: Row) -> float | None:
        now, before = "TenuringDistribution.size_bytes", "TenuringDistribution.previous_size_bytes"
        [found] = scope.select(
            f"""SELECT sum({total(now)}) / nullif(sum({total(before)}), 0) AS survival
            FROM {scope.rows([now, before], self.window_seconds, [row["process_id"]])}
            WHERE {label("paired")} = 'true' AND {label("age")}::INTEGER > 3"""
        )
        survival: float | None = found["survival"]
        return survival


def _evidence(row: Row, trend: Trend) -> Evidence:
    return {
        "from_bytes": trend.from_bytes,
        "to_bytes": trend.to_bytes,
        "span_ns": trend.to_ns - trend.from_ns if row["timed"] else None,
        "bytes_per_second": trend.bytes_per_second if row["timed"] else None,
        "limit_bytes": trend.limit_bytes,
    }
