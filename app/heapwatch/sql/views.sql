-- What users' queries see. docs/api.md describes each column. {stored} is the history's own schema.
CREATE TEMP VIEW processes AS
SELECT printf('%016x', id) AS process, runtime, service, version, host, labels,
    to_timestamp(first_seen_ns / 1e9) AS first_seen, to_timestamp(last_seen_ns / 1e9) AS last_seen
FROM {stored}.processes WHERE id != 0;

-- These two merge a window's parts without GROUP BY. Once one table of a union has been read, DuckDB can no
-- longer move a grouping to the disk, so a small tier would make a large query run out of memory.
CREATE TEMP VIEW windows AS
SELECT printf('%016x', process_id) AS process, service, metric, labels::JSON AS labels,
    to_timestamp(start_ns / 1e9) AS start, width_ns, future,
    (sum(count) OVER parts)::BIGINT AS count, sum(sum) OVER parts AS sum,
    min(min) OVER parts AS min, max(max) OVER parts AS max,
    arg_max(last, (last_time_ns, last_id, last)) OVER parts AS last
FROM {stored}.windows
WINDOW parts AS (PARTITION BY process_id, service, metric, labels, start_ns, width_ns, future)
QUALIFY row_number() OVER parts = 1;

CREATE TEMP VIEW service_windows AS
SELECT service, version, runtime, metric, labels::JSON AS labels,
    to_timestamp(start_ns / 1e9) AS start, width_ns,
    (sum(count) OVER parts)::BIGINT AS count, sum(sum) OVER parts AS sum,
    min(min) OVER parts AS min, max(max) OVER parts AS max
FROM {stored}.service_windows
WINDOW parts AS (PARTITION BY service, version, runtime, metric, labels, start_ns, width_ns)
QUALIFY row_number() OVER parts = 1;

CREATE TEMP VIEW pauses AS
SELECT printf('%016x', process_id) AS process, service, to_timestamp(start_ns / 1e9) AS start,
    labels ->> 'kind' AS kind, labels ->> 'cause' AS cause, future,
    least(greatest(if(bucket = {zero_bucket}, 0, 2 ** ((bucket + 0.5) / {per_doubling}))::BIGINT, min), max)
        AS duration_ns
FROM (
    SELECT *, unnest(range(bucket_count)) FROM (
        SELECT process_id, service, start_ns, labels, future, min, max,
            unnest(buckets) AS bucket, unnest(bucket_counts) AS bucket_count
        FROM {stored}.windows WHERE metric = 'GcPause.duration_ns'
    )
);
