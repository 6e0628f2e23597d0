"""What is followed, how far behind it is, and what was lost."""

from dataclasses import dataclass

from heapwatch.figures.selection import Selection
from heapwatch.figures.shape import Shape
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.clock import MINUTE_NS
from heapwatch_core.ids import format_process_id
from heapwatch_schemas.envelope import PIPELINE

FUTURE_DATED = "dated in the future, and placed at the time of arrival: check the host's clock"
_SILENT_NS = 2 * MINUTE_NS


@dataclass(frozen=True)
class Source(Shape):
    """A source as its latest heartbeat describes it."""

    process: str | None
    service: str
    host: str
    source: str | None
    channel: str | None
    state: str | None
    """following, buffered, failing or ended; silent if its heartbeats stopped two minutes ago or more."""
    advice: str | None
    """What is wrong or missing, and the flag or step that mends it."""
    lag_bytes: int
    heard_ns: int


@dataclass(frozen=True)
class Loss(Shape):
    """Input that was lost, refused or repaired, for one reason in one service."""

    service: str | None
    """Null for the pipeline's own losses."""
    reason: str
    records: int | None
    processes: int
    process: str | None
    """The latest process that it happened to."""
    last_ns: int


def sources(
    query: Query, rows: Selection, as_of_ns: int, page: slice = slice(None)
) -> tuple[list[Source], int]:
    """One page of them, the troubled first, and how many there are."""
    found = rows.metrics("SourceStatus.lag_bytes", "ProcessExit.events").select(
        query,
        f""", heard AS (
            SELECT process_id, metric, labels, max(last_time_ns) AS heard_ns,
                arg_max(last, last_time_ns) AS lag_bytes
            FROM chosen GROUP BY ALL
        ), latest AS (
            SELECT process_id, labels->>'source' AS source, labels->>'channel' AS channel,
                labels->>'state' AS said, labels->>'advice' AS advice, lag_bytes, heard_ns,
                CASE WHEN process_id IN (SELECT process_id FROM heard WHERE metric = 'ProcessExit.events')
                        OR said = 'ended' THEN 'ended'
                    WHEN heard_ns < {as_of_ns - _SILENT_NS:d} THEN 'silent'
                    ELSE said END AS state
            FROM heard WHERE metric = 'SourceStatus.lag_bytes'
            QUALIFY row_number() OVER (
                PARTITION BY process_id, source, channel ORDER BY heard_ns DESC, said = 'ended' DESC
            ) = 1
        )
        SELECT latest.* EXCLUDE (said), coalesce(service, '') AS service, coalesce(host, '') AS host
        FROM latest LEFT JOIN processes ON id = process_id
        ORDER BY state != 'failing', state != 'silent', state = 'ended', advice IS NULL, lag_bytes DESC,
            service, host, source, process_id""",
    )
    return [Source(process=_process(row.pop("process_id")), **row) for row in found[page]], len(found)


def losses(query: Query, rows: Selection) -> list[Loss]:
    """The pipeline's own first, then the latest."""
    figures = """count(DISTINCT process_id) AS processes, arg_max(process_id, last_time_ns) AS process_id,
        max(last_time_ns) AS last_ns"""
    skips = rows.metrics("Skipped.records").select(
        query,
        f"""SELECT if(process_id = {PIPELINE.id}, NULL, service) AS service, sum(sum) AS records,
            coalesce(labels->>'reason', 'other') AS reason, {figures}
        FROM chosen GROUP BY ALL""",
    )
    # An event is in one row for each of its fields, so these rows do not say how many events there were.
    future = rows.where("future").select(query, f"SELECT service, {figures} FROM chosen GROUP BY ALL")
    found = [
        Loss(process=_process(row.pop("process_id")), **row)
        for row in [*skips, *(row | {"reason": FUTURE_DATED, "records": None} for row in future)]
    ]
    return sorted(found, key=lambda loss: (loss.service is not None, -loss.last_ns, loss.reason))


def _process(process_id: int) -> str | None:
    return None if process_id == PIPELINE.id else format_process_id(process_id)
