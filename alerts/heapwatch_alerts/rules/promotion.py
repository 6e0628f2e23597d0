"""Objects that reach the old generation only because the survivor spaces could not keep them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heapwatch_alerts.conditions import IS_LIVE, STOPS_WORLD
from heapwatch_alerts.floor_history import read_floors
from heapwatch_alerts.floors import LOOKBACK_SECONDS, Floor
from heapwatch_alerts.levels import ids
from heapwatch_alerts.model import Evidence, Finding
from heapwatch_alerts.rules.rule import MEBIBYTE, Rule, Run
from heapwatch_alerts.scope import Row, Scope, label, total
from heapwatch_alerts.wording import percent, size
from heapwatch_core.aggregates.metric_names import ALLOCATED, FLOORS, MAX_HEAP, PAUSES, TOTAL_COLLECTIONS
from heapwatch_core.clock import SECOND_NS

_PROMOTED = "AllocStat.promoted_bytes"
_THRESHOLD, _DESIRED = "TenuringThreshold.threshold", "TenuringThreshold.desired_survivor_bytes"
_AGES, _EARLIER_AGES = "TenuringDistribution.size_bytes", "TenuringDistribution.previous_size_bytes"
_USED, _CAPACITY = "GenerationStat.live_bytes", "GenerationStat.capacity_bytes"
_IS_SURVIVOR = f"{label('generation')} = 'survivor'"
_HOTSPOT_MAX_AGE = 15
# What lives this long belongs in the old generation.
_LONG_LIFE_SECONDS = 25
# What dies this soon does not, as long as the heap could hold it three times over.
_SHORT_LIFE_SECONDS = 2


def _mean(metric: str, condition: str = "true") -> str:
    return f"sum({total(metric, condition)}) / sum({total(metric, condition, 'count')})"


@dataclass(frozen=True, kw_only=True)
class PrematurePromotion(Rule):
    runtimes = ("jvm",)
    every_seconds = 60

    # Of the bytes allocated. Below it, larger survivor spaces would gain little.
    promoted_share: float = 0.05
    collapsed_threshold: float = 2.5
    least_collections: int = 5
    window_seconds: float = 600
    hold_seconds: float = 60
    keep_seconds: float = 300

    def lacks(self, run: Run) -> str | None:
        if not run.has(_PROMOTED, _AGES):
            return (
                "promotion was not reported: log with -Xlog:gc*,gc+age=trace (ZGC and Shenandoah have none)"
            )
        if max(run.samples.get(metric, 0) for metric in (_PROMOTED, _THRESHOLD)) < 2 * self.least_collections:
            return f"it needs {2 * self.least_collections} young collections"
        return None

    def evaluate(self, scope: Scope) -> Iterator[Finding]:
        metrics = [_PROMOTED, ALLOCATED, _THRESHOLD, _DESIRED, "TenuringThreshold.max_threshold"]
        metrics += [PAUSES, TOTAL_COLLECTIONS]
        # Generational ZGC and Shenandoah collect the young concurrently, and have no survivor spaces to size.
        is_young = f"{label('kind')} = 'young' AND (metric = '{PAUSES}' OR {STOPS_WORLD})"
        suspects = scope.select(
            f"""SELECT process_id, service, sum({total(ALLOCATED)}) AS allocated_bytes,
                (max(last_time_ns) - min(last_time_ns)) / {SECOND_NS} AS span_seconds,
                sum({total(_PROMOTED)}) AS promoted_bytes, {_mean(_THRESHOLD)} AS threshold,
                coalesce(sum({total(_THRESHOLD, column="count")}), sum({total(_PROMOTED, column="count")}))
                    AS collections,
                max({total(metrics[4], column="max")}) AS max_threshold, {_mean(_DESIRED)} AS desired_bytes
            FROM {scope.closing_rows(metrics, self.window_seconds)} GROUP BY process_id, service
            HAVING bool_or({is_young}) AND collections >= {self.least_collections} AND allocated_bytes > 0
            AND coalesce(
                promoted_bytes >= {self.promoted_share} * allocated_bytes,
                threshold <= {self.collapsed_threshold})"""
        )
        if not suspects:
            return
        spaces = self._spaces(scope, ids(suspects))
        overflowing = [row | spaces.get(row["process_id"], {}) for row in suspects]
        if not (overflowing := list(filter(self._overflows, overflowing))):
            return
        fates, survival = self._fates(scope, ids(overflowing)), self._survival(scope, ids(overflowing))
        floors = read_floors(scope, LOOKBACK_SECONDS, ids(overflowing))
        for row in overflowing:
            row |= fates.get(row["process_id"], {})
            floor, shares = floors.get(row["process_id"]), survival.get(row["process_id"], {})
            if not (_stays_live(row) or _is_long_lived(row, floor)):
                seen_dying = (floor and floor.live) or min(shares.values(), default=1) <= 0.7
                # Until something is seen to die, it may as well be a cache that fills. A finished run will
                # tell no more, so there a large stream is enough.
                is_large = row["promoted_bytes"] >= 3 * self.promoted_share * row["allocated_bytes"]
                yield self._finding(row, shares, bool(seen_dying or (is_large and not scope.is_live)))

    def _spaces(self, scope: Scope, process_ids: list[int]) -> dict[int, Row]:
        # Sums by series come first, so that each series' labels are parsed once.
        rows = scope.select(
            f"""SELECT process_id, {_mean(_USED, _IS_SURVIVOR)} AS survivor_used_bytes,
                {_mean(_CAPACITY, _IS_SURVIVOR)} AS survivor_bytes,
                {_mean(_AGES, f"{label('age')} = '1'")} AS first_age_bytes
            FROM {self._by_series(scope, [_USED, _CAPACITY, _AGES], process_ids)} GROUP BY process_id"""
        )
        return {row["process_id"]: row for row in rows}

    def _by_series(self, scope: Scope, metrics: list[str], process_ids: list[int]) -> str:
        return f"""(SELECT process_id, metric, labels, sum(sum) AS sum, sum(count) AS count
            FROM {scope.closing_rows(metrics, self.window_seconds, process_ids)} GROUP BY ALL)"""

    def _fates(self, scope: Scope, process_ids: list[int]) -> dict[int, Row]:
        """How evenly the promoted data came, and how much of it stayed."""
        metrics = [_PROMOTED, FLOORS, MAX_HEAP]
        halfway = "last_time_ns < (first_ns + to_ns) / 2"
        rows = scope.select(
            f"""SELECT process_id, min({total(FLOORS, IS_LIVE, "min")}) AS live_bytes,
                max({total(MAX_HEAP, column="max")}) AS max_heap_bytes,
                arg_max(last, last_time_ns) FILTER (metric = '{FLOORS}')
                    - arg_min(last, last_time_ns) FILTER (metric = '{FLOORS}') AS growth_bytes,
                arg_max(last, last_time_ns) FILTER (metric = '{FLOORS}' AND {IS_LIVE})
                    / max({total(FLOORS, halfway, "max")}) AS kept_share,
                sum({total(_PROMOTED, "sum / count >= usual / 5", "count")})
                    / sum({total(_PROMOTED, column="count")}) AS promoting_share
            FROM (SELECT *, min(last_time_ns) OVER (PARTITION BY process_id) AS first_ns,
                    avg({total(_PROMOTED, column="sum / count")}) OVER (PARTITION BY process_id) AS usual
                FROM {scope.closing_rows(metrics, self.window_seconds, process_ids)})
            GROUP BY process_id"""
        )
        return {row["process_id"]: row for row in rows}

    def _survival(self, scope: Scope, process_ids: list[int]) -> dict[int, dict[int, float]]:
        """The share of each age's bytes that survived from the age before."""
        rows = scope.select(
            f"""SELECT process_id, {label("age")}::INTEGER AS age,
                sum({total(_AGES)}) / sum({total(_EARLIER_AGES)}) AS share
            FROM {self._by_series(scope, [_AGES, _EARLIER_AGES], process_ids)}
            WHERE {label("paired")} = 'true'
            GROUP BY ALL HAVING sum({total(_EARLIER_AGES)}) > 0 ORDER BY ALL"""
        )
        survival: dict[int, dict[int, float]] = {}
        for row in rows:
            survival.setdefault(row["process_id"], {})[row["age"]] = row["share"]
        return survival

    def _overflows(self, row: Row) -> bool:
        is_collapsed = row["threshold"] is not None and row["threshold"] <= self.collapsed_threshold
        used_bytes, room_bytes = row.get("survivor_used_bytes"), row.get("survivor_bytes")
        # G1's survivor space is always full, so this is a sign only where there is no age table.
        overflows = (
            not row.get("first_age_bytes") and used_bytes and room_bytes and used_bytes >= 0.9 * room_bytes
        )
        if row["promoted_bytes"] is None:
            # What the age table held at a threshold of one is the least that was promoted.
            row["promoted_bytes"] = (row.get("first_age_bytes") or 0) * row["collections"]
        is_much = row["promoted_bytes"] >= self.promoted_share * row["allocated_bytes"]
        return bool((is_collapsed or overflows) and is_much)

    def _finding(self, row: Row, survival: dict[int, float], is_sure: bool) -> Finding:
        share = min(row["promoted_bytes"] / row["allocated_bytes"], 1)
        each_bytes = row["promoted_bytes"] / row["collections"]
        summary = f"{percent(share)} of what is allocated is promoted, {size(each_bytes)} a young collection"
        if row["max_threshold"] is not None and row["max_threshold"] <= self.collapsed_threshold:
            summary += f", because -XX:MaxTenuringThreshold is {row['max_threshold']}."
        elif row["threshold"] is not None and row["threshold"] <= self.collapsed_threshold:
            summary += f": survivors overflow, and the tenuring threshold is down to {row['threshold']:.0f}."
        else:
            summary += ": the survivor space overflows."
        flags = _flags(row, each_bytes)
        evidence: Evidence = {
            "promoted_share": share,
            "promoted_bytes": row["promoted_bytes"],
            "collections": row["collections"],
            "threshold": row["threshold"],
            "desired_survivor_bytes": row["desired_bytes"],
            "first_age_bytes": row.get("first_age_bytes"),
            "flags": flags,
        }
        evidence |= {f"age_{age}_survival_share": each for age, each in survival.items()}
        advice = f"Give these objects room to die young: {flags}"
        if (row.get("promoting_share") or 1) < 0.5:
            is_sure, summary = False, f"{summary} It comes in bursts, as from a batch job."
        return self.finding(row, "warning" if is_sure else "info", summary, evidence, advice, share)


def _stays_live(row: Row) -> bool:
    """What stays live would be promoted at any age: that is a leak or a cache, and no fault of the sizes."""
    return bool((row.get("kept_share") or 0) >= 0.95 and row["growth_bytes"] >= row["promoted_bytes"] / 2)


def _is_long_lived(row: Row, floor: Floor | None) -> bool:
    """Whether what is promoted is a cache or a batch: too much or too lasting for survivor spaces."""
    if floor is None or floor.live is None or floor.upper is None or not row["span_seconds"]:
        return False
    # Data that was loaded faster than the usual rate of promotion is not part of that stream.
    rate = row["promoted_bytes"] / row["span_seconds"]
    seconds, values = floor.upper.seconds, np.minimum.accumulate(floor.upper.values[::-1])[::-1]
    loaded_bytes = (values - 1.2 * rate * (seconds - seconds[0])).max() - (
        row.get("survivor_used_bytes") or 0
    )
    live = floor.readings(floor.live)
    lately = live.only(live.seconds >= live.seconds[-1] - row["span_seconds"])
    held_bytes = np.median(lately.values) - max(loaded_bytes, 0)
    heap_bytes = floor.limits.max_bytes or floor.limits.capacity_bytes or 0
    if held_bytes < min(heap_bytes / 3, rate * _SHORT_LIFE_SECONDS):
        return False
    is_much = held_bytes >= min(heap_bytes / 8, rate * _LONG_LIFE_SECONDS)
    return bool(is_much and held_bytes >= 3 * row["promoted_bytes"] / row["collections"])


def _flags(row: Row, promoted_bytes: float) -> str:
    """A survivor space that holds the data in flight, and an eden that gives it twice as long to die."""
    surviving_bytes = promoted_bytes + (row.get("first_age_bytes") or row.get("survivor_used_bytes") or 0)
    # An overflow hides how much is in flight. It is at least what survives, and at most all that is live.
    in_flight_bytes = min(max(row.get("live_bytes") or 0, 2 * surviving_bytes), 6 * surviving_bytes)
    survivor_mib = math.ceil(in_flight_bytes / MEBIBYTE) + 1
    eden_mib = row["allocated_bytes"] / row["collections"] / MEBIBYTE
    ratio = max(math.ceil(2 * eden_mib / survivor_mib), 2)
    young_mib = survivor_mib * (ratio + 2)
    flags = [f"-Xmn{young_mib}m"]
    if row.get("max_heap_bytes"):
        # The old generation keeps its size.
        flags.insert(0, f"-Xmx{math.ceil(row['max_heap_bytes'] / MEBIBYTE - eden_mib) + young_mib}m")
    flags += [f"-XX:SurvivorRatio={ratio}", "-XX:TargetSurvivorRatio=90"]
    flags.append(f"-XX:MaxTenuringThreshold={_HOTSPOT_MAX_AGE}")
    if not row.get("first_age_bytes"):
        # Parallel, which prints no age table, would size the spaces and the threshold by itself.
        flags += ["-XX:-UseAdaptiveSizePolicy", f"-XX:InitialTenuringThreshold={_HOTSPOT_MAX_AGE}"]
    return " ".join(flags)
