import math
from fractions import Fraction
from itertools import chain

import duckdb
import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_core.aggregates.histogram import bucket_of, quantile
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_schemas.envelope import MAX_VALUE
from tests.support.samples import (
    PAUSE,
    Sample,
    by_keys,
    exact_bucket,
    named_rows,
    part_of,
    process,
    summaries,
)

DATABASE = duckdb.connect()
# Few distinct times, ids and values, so that ties are common.
VALUES = st.integers(0, 3) | st.integers(0, 10**11)
SAMPLES = st.builds(
    Sample,
    st.sampled_from([process(1), process(2)]),
    st.sampled_from([PAUSE, "HeapFloor.live_bytes"]),
    st.integers(0, 3),
    VALUES,
    id=st.integers(-1, 1),
)


def merged(rows, keys, **options):
    DATABASE.register("given", rows)
    return DATABASE.sql(merge_sql("given", keys, **options)).to_arrow_table()


@settings(max_examples=60)
@given(st.lists(st.lists(SAMPLES, min_size=1, max_size=8), min_size=2, max_size=5))
def test_parts_merge_to_the_whole_in_any_grouping(groups):
    keys = ["process_id", "metric"]
    tables = [named_rows(part_of(group)) for group in groups]
    expected = summaries(chain(*groups), lambda sample: (sample.process.id, sample.metric))
    assert by_keys(merged(pa.concat_tables(tables), keys).to_pylist(), keys) == expected
    halves = [merged(pa.concat_tables(half), keys) for half in (tables[:0:-1], tables[:1])]
    assert by_keys(merged(pa.concat_tables(halves), keys).to_pylist(), keys) == expected


def test_a_sum_beyond_64_bits_stops_there_or_is_wide():
    rows = pa.concat_tables([named_rows(part_of([Sample(process(1), PAUSE, 0, MAX_VALUE)]))] * 2000)
    assert merged(rows, ["metric"])["sum"].to_pylist() == [2**63 - 1]
    assert merged(rows, ["metric"], wide_sum=True)["sum"].to_pylist() == [2000 * MAX_VALUE]


def test_a_null_key_keeps_its_histogram():
    rows = part_of([Sample(process(1), PAUSE, 0, 2)]).rows.append_column("kind", pa.nulls(1, pa.string()))
    assert merged(rows, ["kind"])["buckets"].to_pylist() == [[31]]


@given(
    st.integers(0, 10**12) | st.builds(lambda k, step: 2**k + step, st.integers(0, 40), st.integers(-1, 1))
)
def test_buckets_are_those_of_exact_arithmetic(value):
    assert bucket_of(np.array([value])).tolist() == [exact_bucket(value)]


@settings(max_examples=300)
@given(st.lists(VALUES | st.integers(0, MAX_VALUE), min_size=1, max_size=200), st.integers(0, 1000))
def test_quantiles_are_within_the_promised_error(values, thousandths):
    buckets, counts = np.unique(bucket_of(np.array(values)), return_counts=True)
    found = quantile(buckets.tolist(), counts.tolist(), thousandths / 1000, min(values), max(values))
    true = sorted(values)[max(math.ceil(Fraction(thousandths, 1000) * len(values)), 1) - 1]
    assert abs(found - true) <= 0.011 * true + 0.5
