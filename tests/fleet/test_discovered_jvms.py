"""JVMs that nobody pointed heapwatch at, through `up` and through Kafka."""

import duckdb

from tests.support.processes import eventually
from tests.support.stepped_jvm import SteppedJvm, age_table, logged_pauses_ns

SECRET = "hunter2swordfish"


def shown(route, jvm):
    """Other JVMs may be running."""
    [process] = [p for p in route.processes() if p["labels"].get("process.pid") == str(jvm.pid)] or [None]
    assert process
    return process


def stored_text(history):
    tables = history.execute("SELECT table_schema, table_name FROM information_schema.tables").fetchall()
    return repr([history.execute(f"FROM {schema}.{table}").fetchall() for schema, table in tables])


def stored_ages(history, process):
    rows = history.execute(
        """SELECT (labels ->> 'age')::INT, sum(sum) FROM windows
        WHERE metric = 'TenuringDistribution.size_bytes' AND process_id = ? GROUP BY ALL""",
        [int(process["id"], 16)],
    )
    return dict(rows.fetchall())


def test_each_pause_arrives_once_and_no_secret_does(fleet, tmp_path):
    def start(version, *flags):
        variables = {"TOKEN": SECRET, "JAVA_TOOL_OPTIONS": f"-Dtool={SECRET}"}
        options = {"arguments": [SECRET, f"{SECRET}.jar"], "variables": variables}
        return SteppedJvm(fleet.processes, version, "-XX:+UseG1GC", f"-Dpassword={SECRET}", *flags, **options)

    plain = start(25)
    recorded = start(25, "-XX:StartFlightRecording=filename=run.jfr")
    all_on = start(17, "-Xlog:gc*,gc+age=trace:gc.log", "-XX:StartFlightRecording")
    for jvm in (plain, recorded, all_on):
        jvm.do("young", "young", "young")
    agent = fleet.role("agent", HEAPWATCH_DISCOVER=True)
    fleet.role("worker")
    routes = {"up": fleet.processes.role("up", HEAPWATCH_DISCOVER=True), "server": fleet.role("server")}
    for route in routes.values():
        eventually(lambda route=route: shown(route, all_on))
    all_on.do("churn 100", "full")
    pauses_ns = logged_pauses_ns((tmp_path / "gc.log").read_text())

    def assert_shown(route):
        pauses = shown(route, all_on)["pauses"]
        assert (pauses["count"], pauses["total_ns"]) == (len(pauses_ns), sum(pauses_ns))
        assert shown(route, recorded)["pauses"]["count"] >= 3
        return shown(route, plain)

    ages = age_table(plain.counters())
    assert len(ages) > 1
    for name, route in routes.items():
        process = eventually(lambda route=route: assert_shown(route))
        assert SECRET not in route.get("/metrics")
        assert route.stop() == 0
        with duckdb.connect(tmp_path / f"{name}-data/history.duckdb", read_only=True) as history:
            assert stored_ages(history, process) == ages
            stored = stored_text(history)
        assert "Steps" in stored
        assert SECRET not in stored + route.log()

    records = [record for topic in ("events", "windows", "catalog") for record in fleet.records(topic)]
    sent = b"".join(
        (record.key or b"") + (record.value or b"") + repr(record.headers).encode() for record in records
    )
    assert b"Steps" in sent
    assert SECRET.encode() not in sent
    assert SECRET not in agent.log()
    # The secret was there to be leaked.
    assert SECRET.encode() in plain.counters_path().read_bytes()
    recorded.end()
    assert SECRET.encode() in (tmp_path / "run.jfr").read_bytes()
