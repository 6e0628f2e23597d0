"""The history's tables, and the views through which everything reads them.

A row is a part of a window, and lives in exactly one table. It arrives in `fresh`, and moves to ever
wider tiers as it ages. No table has a key or an index: they would double its size and stay in memory.
"""

from typing import NamedTuple

from heapwatch_core.aggregates.merge import VALUE_COLUMNS
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS

FORMAT_VERSION = 1


class Tier(NamedTuple):
    name: str
    # None keeps the width that the rows came with.
    width_ns: int | None
    # Rows come here from the tier before once they are this old...
    age_ns: int
    # ...in stretches of this length. Each stretch is sorted, so longer ones are quicker to search.
    stretch_ns: int


FRESH = Tier("fresh", None, 0, 0)
TIERS = (
    FRESH,
    Tier("seconds", None, MINUTE_NS // 2, 5 * MINUTE_NS),
    Tier("minutes", MINUTE_NS, 20 * MINUTE_NS, 10 * MINUTE_NS),
    Tier("ten_minutes", 10 * MINUTE_NS, 3 * HOUR_NS, HOUR_NS),
    Tier("hours", HOUR_NS, 2 * DAY_NS, 12 * HOUR_NS),
)


class Family(NamedTuple):
    """A view, and the tables behind it."""

    view: str
    # The columns that name a series, with their types, in the order by which a stretch is sorted.
    # Every reader asks for a metric, and most for a service, so zone maps rule out nearly all else.
    series: dict[str, str]

    def table(self, tier: Tier) -> str:
        return f"stored.{self.view}_{tier.name}"

    @property
    def keys(self) -> list[str]:
        return [*self.series, "start_ns", "width_ns"]


_TEXT = "VARCHAR"
OF_PROCESSES = Family(
    "windows",
    {"metric": _TEXT, "service": _TEXT, "process_id": "BIGINT", "labels": _TEXT, "future": "BOOLEAN"},
)
OF_SERVICES = Family(
    "service_windows", dict.fromkeys(["metric", "service", "version", "runtime", "labels"], _TEXT)
)
FAMILIES = (OF_PROCESSES, OF_SERVICES)

# Totals never expire, so they keep only the labels that have few values.
TOTAL_LABELS = ("kind", "reason", "stops_world")
TOTAL_KEYS = ["metric", "service", "runtime", *TOTAL_LABELS]


def _values(sum_type: str) -> str:
    return f"""count BIGINT, sum {sum_type}, min BIGINT, max BIGINT, last BIGINT, last_time_ns BIGINT,
        last_id BIGINT, max_time_ns BIGINT, max_id BIGINT, buckets INTEGER[], bucket_counts BIGINT[]"""


def as_totals(service_rows: str) -> str:
    """A SELECT of rows of `service_windows`, as parts of `service_totals`."""
    labels = ", ".join(f"labels ->> '{label}' AS {label}" for label in TOTAL_LABELS)
    return f"SELECT metric, service, runtime, {labels}, {VALUE_COLUMNS} FROM {service_rows}"


def _family_sql(family: Family) -> list[str]:
    series = ", ".join(f"{name} {sql_type}" for name, sql_type in family.series.items())
    columns = f"{series}, start_ns BIGINT, width_ns BIGINT, {_values('BIGINT')}"
    # With the width as a constant, zone maps also serve a filter on `start_ns + width_ns`.
    selects = [
        f"SELECT * REPLACE ({tier.width_ns or 'width_ns'}::BIGINT AS width_ns) FROM {family.table(tier)}"
        for tier in TIERS
    ]
    tables = [f"CREATE TABLE {family.table(tier)} ({columns})" for tier in TIERS]
    return [*tables, f"CREATE VIEW {family.view} AS {' UNION ALL '.join(selects)}"]


def creation_sql() -> str:
    total_keys = ", ".join(f"{key} VARCHAR" for key in TOTAL_KEYS)
    return f"""
        BEGIN;
        CREATE SCHEMA stored;
        {"; ".join(statement for family in FAMILIES for statement in _family_sql(family))};

        -- A large service allocates 2^63 bytes within weeks.
        CREATE TABLE stored.totals ({total_keys}, {_values("HUGEINT")});
        CREATE VIEW service_totals AS FROM stored.totals UNION ALL {as_totals(OF_SERVICES.table(FRESH))};

        CREATE TABLE processes (
            id BIGINT, runtime VARCHAR, service VARCHAR, version VARCHAR, host VARCHAR,
            labels MAP(VARCHAR, VARCHAR), first_seen_ns BIGINT, last_seen_ns BIGINT, services VARCHAR[]
        );
        -- What a writer must remember together with its rows: offsets, duplicate marks, alert state.
        CREATE TABLE progress (kind VARCHAR, key VARCHAR, value VARCHAR, written_ns BIGINT);
        CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version;
        COMMIT
    """
