from functools import cache

import pytest

from heapwatch.analysis import history_of
from heapwatch_alerts.review import review_runs
from heapwatch_producers.reading.files import read_paths
from tests.producers.ghc.conftest import build, record  # noqa: F401


@pytest.fixture(scope="session")
def read():
    """The history of one file."""
    return cache(lambda path: history_of(read_paths([path], lambda note: None, lambda size_bytes: None)))


@pytest.fixture(scope="session")
def raised(read):
    """The findings at warning or above for a file that holds one run, by rule."""

    def judged(path):
        [review] = review_runs(read(path).query).values()
        return {finding.rule: finding for finding in review.findings if finding.severity != "info"}

    return judged
