"""Which stored rows a figure is made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from heapwatch_core.aggregates.merge import Query


@dataclass(frozen=True)
class Span:
    """A stretch of time. A stored window counts whole if any of it lies within."""

    from_ns: int = -(2**62)
    to_ns: int = 2**62

    @property
    def windows_sql(self) -> str:
        return f"start_ns < {self.to_ns:d} AND start_ns + width_ns > {self.from_ns:d}"

    @property
    def processes_sql(self) -> str:
        return f"first_seen_ns < {self.to_ns:d} AND last_seen_ns >= {self.from_ns:d}"


@dataclass(frozen=True)
class Selection:
    """Rows of one table. Users' text reaches the database only as parameters."""

    table: str
    conditions: tuple[str, ...] = ("true",)
    parameters: dict[str, Any] = field(default_factory=dict)

    def where(self, condition: str, **parameters: Any) -> Self:
        return replace(
            self, conditions=(*self.conditions, condition), parameters=self.parameters | parameters
        )

    def having(self, **values: str | None) -> Self:
        """Keeps the rows whose columns have these values. None stands for any."""
        selection = self
        for column, value in values.items():
            if value is not None:
                selection = selection.among(column, [value])
        return selection

    def among(self, column: str, values: Iterable[str]) -> Self:
        # One parameter for each value lets DuckDB pass over whole row groups, which a list does not.
        first = len(self.parameters)
        named = {f"p{number}": value for number, value in enumerate(values, first)}
        listed = ", ".join(f"${name}" for name in named) or "NULL"
        return self.where(f"{column} IN ({listed})", **named)

    def among_ids(self, column: str, processes: Sequence[dict[str, Any]]) -> Self:
        ids = ", ".join(f"{process['id']:d}" for process in processes) or "NULL"
        return self.where(f"{column} IN ({ids})")

    def metrics(self, *names: str) -> Self:
        return self.among("metric", names)

    @property
    def sql(self) -> str:
        return f"(FROM {self.table} WHERE {' AND '.join(self.conditions)})"

    def select(self, query: Query, sql: str) -> list[dict[str, Any]]:
        """Runs `sql`, in which these rows are the table `chosen`."""
        return query(f"WITH chosen AS NOT MATERIALIZED {self.sql} {sql}", **self.parameters)

    def process_ids(self, query: Query) -> set[int]:
        return {row["process_id"] for row in self.select(query, "SELECT DISTINCT process_id FROM chosen")}

    def count(self, query: Query) -> int:
        return int(self.select(query, "SELECT count(*) AS rows FROM chosen")[0]["rows"])


def service_rows(span: Span) -> Selection:
    return Selection("service_windows").where(span.windows_sql)


def process_rows(span: Span, processes: Sequence[dict[str, Any]]) -> Selection:
    """The windows of these rows of `processes`. Naming their services spares reading all the others."""
    services = {service for process in processes for service in process["services"]}
    rows = Selection("windows").where(span.windows_sql).among("service", services)
    return rows.among_ids("process_id", processes)
