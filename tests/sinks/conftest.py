from contextlib import closing

import pytest

from heapwatch_sinks.history.store import History


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "history.duckdb")) as opened:
        yield opened
