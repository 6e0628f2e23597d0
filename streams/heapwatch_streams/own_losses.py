"""Losses that belong to no watched process are kept as those of heapwatch itself."""

import logging

import numpy as np
import pyarrow as pa

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_streams.windows import OpenWindows

_log = logging.getLogger(__name__)


def count_loss(windows: OpenWindows, reason: str, records: int, time_ns: int) -> None:
    _log.warning("%s: %d", reason, records)
    pipeline = pa.Table.from_pylist([PIPELINE._asdict()], PROCESS_SCHEMA)
    windows.add_skips(reason, pipeline, [records], np.array([time_ns]))
