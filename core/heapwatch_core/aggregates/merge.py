"""The merge of window rows, as DuckDB SQL. It is associative, so parts merge in any grouping and order."""

from collections.abc import Sequence
from typing import Any, Protocol

VALUE_COLUMNS = (
    "count, sum, min, max, last, last_time_ns, last_id, max_time_ns, max_id, buckets, bucket_counts"
)
_MAX_BIGINT = 2**63 - 1


class Query(Protocol):
    """Runs one SELECT over the history's views, with `$name` parameters. It may block."""

    def __call__(self, sql: str, /, **parameters: Any) -> list[dict[str, Any]]: ...


def merge_sql(source: str, keys: Sequence[str], *, wide_sum: bool = False) -> str:
    """A SELECT that merges the rows of `source` into one row for each value of the columns `keys`.

    `source` is a table, a view or a parenthesised SELECT that has the keys and the VALUE_COLUMNS.
    A sum stops at the greatest 64-bit number, unless `wide_sum` gives it 128 bits.
    """
    total = "sum(sum)" if wide_sum else f"least(sum(sum), {_MAX_BIGINT})::BIGINT"
    key_list = ", ".join(keys)
    same_keys = " AND ".join(f"totals.{key} IS NOT DISTINCT FROM histograms.{key}" for key in keys)
    return f"""
        WITH parts AS NOT MATERIALIZED (FROM {source}),
        totals AS (
            SELECT {key_list}, sum(count)::BIGINT AS count, {total} AS sum,
                min(min) AS min, max(max) AS max,
                max({{'time_ns': last_time_ns, 'id': last_id, 'value': last}}) AS latest,
                min({{'rank': -max, 'time_ns': max_time_ns, 'id': max_id}})
                    FILTER (max_time_ns IS NOT NULL) AS greatest
            FROM parts GROUP BY {key_list}
        ),
        bucket_totals AS (
            SELECT {key_list}, bucket, sum(bucket_count)::BIGINT AS bucket_count
            FROM (
                SELECT {key_list}, unnest(buckets) AS bucket, unnest(bucket_counts) AS bucket_count
                FROM parts WHERE max_time_ns IS NOT NULL
            )
            GROUP BY {key_list}, bucket
        ),
        histograms AS (
            SELECT {key_list}, list_sort(list({{'bucket': bucket, 'count': bucket_count}})) AS pairs
            FROM bucket_totals GROUP BY {key_list}
        )
        SELECT {", ".join(f"totals.{key}" for key in keys)}, count, sum, min, max,
            latest.value AS last, latest.time_ns AS last_time_ns, latest.id AS last_id,
            greatest.time_ns AS max_time_ns, greatest.id AS max_id,
            coalesce([pair.bucket FOR pair IN pairs], []) AS buckets,
            coalesce([pair.count FOR pair IN pairs], []) AS bucket_counts
        FROM totals LEFT JOIN histograms ON {same_keys}
    """
