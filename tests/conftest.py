import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.fleet import Fleet, running_stack
from tests.support.processes import Processes

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every service and runtime, so there a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """Real Kafka and Redis, shared by all tests."""
    with running_stack(tmp_path_factory.mktemp("stack")) as started:
        yield started


@pytest.fixture
def processes(tmp_path):
    """Starts programs, and ends them with the test."""
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def fleet(stack, tmp_path):
    """Topics and Redis keys of this test's own, and a way to start roles on them."""
    with Processes(tmp_path) as started:
        yield Fleet(stack, started)
