"""Writes new rows, their processes and a writer's progress, inside a transaction that the caller holds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_sinks.history.database import Cursor
from heapwatch_sinks.history.tables import FRESH, OF_PROCESSES, OF_SERVICES

# Values by kind, then by key. None deletes the key.
type Progress = Mapping[str, Mapping[str, str | None]]


def described_rows(parts: Sequence[WindowParts]) -> tuple[pa.Table, pa.Table]:
    """All the rows with their series and owners spelt out, and the owners' descriptions in turn.

    A row takes its service from its own part, so the result does not depend on how parts were batched.
    """
    rows, series, processes = (
        pa.concat_tables(getattr(part, name) for part in parts).combine_chunks()
        for name in ("rows", "series", "processes")
    )
    sizes = [part.rows.num_rows for part in parts]

    def offsets(lengths: Sequence[int]) -> np.ndarray:
        return np.repeat(np.cumsum([0, *lengths[:-1]]), sizes)

    series_row = np.asarray(rows["series"]) + offsets([part.series.num_rows for part in parts])
    in_part = [pc.index_in(part.rows["process_id"], part.processes["id"]).to_numpy() for part in parts]
    process_row = np.concatenate(in_part) + offsets([part.processes.num_rows for part in parts])

    rows = rows.drop_columns("series")
    rows = rows.append_column("width_ns", pa.array(np.repeat([part.width_ns for part in parts], sizes)))
    for table, index, names in (
        (series, series_row, ["metric", "labels"]),
        (processes, process_row, ["service", "version", "runtime"]),
    ):
        for name in names:
            rows = rows.append_column(name, table[name].chunk(0).dictionary_encode().take(index))

    turns = pa.table({"turn": process_row, "time_ns": rows["last_time_ns"]})
    seen = turns.group_by("turn", use_threads=False).aggregate([("time_ns", "min"), ("time_ns", "max")])
    descriptions = processes.take(seen["turn"])
    for name in seen.column_names:
        descriptions = descriptions.append_column(name, seen[name])
    # Every reader asks for a few metrics, and DuckDB passes over the blocks that hold none of them.
    metric_rank = np.asarray(pc.rank(series["metric"], tiebreaker="dense"))
    return rows.take(pc.sort_indices(metric_rank[series_row])), descriptions


def changed_windows(rows: pa.Table) -> list[tuple[str, int]]:
    distinct = rows.select(["service", "start_ns"]).group_by(["service", "start_ns"], use_threads=False)
    return list(zip(*distinct.aggregate([]).to_pydict().values(), strict=True))


def write_rows(cursor: Cursor, rows: pa.Table, descriptions: pa.Table) -> None:
    cursor.register("new_rows", rows)
    cursor.register("descriptions", descriptions)
    cursor.execute(f"""
        INSERT INTO {OF_PROCESSES.table(FRESH)} BY NAME SELECT * EXCLUDE (version, runtime) FROM new_rows;

        INSERT INTO {OF_SERVICES.table(FRESH)} BY NAME
        {merge_sql("(FROM new_rows WHERE NOT future)", OF_SERVICES.keys)};

        CREATE TEMP TABLE new_processes AS
        SELECT id, arg_max(COLUMNS(['runtime', 'service', 'version', 'host', 'labels']), turn),
            min(time_ns_min) AS first_seen_ns, max(time_ns_max) AS last_seen_ns,
            list_sort(list_distinct(list(service))) AS services
        FROM descriptions GROUP BY id;

        -- To set a map or a list, DuckDB deletes the row and adds another. Times alone change in place.
        UPDATE processes AS old SET service = new.service, version = new.version, host = new.host,
            labels = new.labels, services = list_sort(list_distinct(old.services || new.services))
        FROM new_processes AS new
        WHERE old.id = new.id AND (
            (old.service, old.version, old.host, old.labels)
                != (new.service, new.version, new.host, new.labels)
            OR len(new.services) > 1
        );

        MERGE INTO processes AS old USING new_processes AS new ON old.id = new.id
        WHEN MATCHED THEN UPDATE SET first_seen_ns = least(old.first_seen_ns, new.first_seen_ns),
            last_seen_ns = greatest(old.last_seen_ns, new.last_seen_ns)
        WHEN NOT MATCHED THEN INSERT BY NAME
    """)


def write_progress(cursor: Cursor, progress: Progress, now_ns: int) -> None:
    entries = [(kind, key, value) for kind, values in progress.items() for key, value in values.items()]
    if not entries:
        return
    columns = [pa.array(column, pa.string()) for column in zip(*entries, strict=True)]
    cursor.register("new_progress", pa.table(columns, names=["kind", "key", "value"]))
    cursor.execute(f"""
        MERGE INTO progress AS old USING new_progress AS new ON old.kind = new.kind AND old.key = new.key
        WHEN MATCHED AND new.value IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET value = new.value, written_ns = {now_ns}
        WHEN NOT MATCHED AND new.value IS NOT NULL THEN INSERT VALUES (new.kind, new.key, new.value, {now_ns})
    """)
