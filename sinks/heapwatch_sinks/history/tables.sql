-- Rows are parts: several may cover one window, and every reader merges them.
-- The window tables have no primary key, which would double their size.
CREATE TABLE windows (
    process_id BIGINT, metric VARCHAR, labels VARCHAR, start_ns BIGINT, width_ns BIGINT, future BOOLEAN,
    count BIGINT, sum BIGINT, min BIGINT, max BIGINT, last BIGINT, last_time_ns BIGINT, last_id BIGINT,
    max_time_ns BIGINT, max_id BIGINT, buckets INTEGER[], bucket_counts BIGINT[]
);

CREATE TABLE service_windows AS
SELECT '' AS service, '' AS version, '' AS runtime, * EXCLUDE (process_id, future) FROM windows;

CREATE TABLE processes (
    id BIGINT PRIMARY KEY, runtime VARCHAR, service VARCHAR, version VARCHAR, host VARCHAR,
    labels MAP(VARCHAR, VARCHAR), first_seen_ns BIGINT, last_seen_ns BIGINT
);

-- What a writer must remember together with its rows: offsets, duplicate marks, alert state.
CREATE TABLE progress (
    kind VARCHAR, key VARCHAR, value VARCHAR, written_ns BIGINT, PRIMARY KEY (kind, key)
);

CREATE TABLE format (version INTEGER);
