import os

import pytest

from heapwatch.settings import load_settings
from heapwatch_core.errors import HeapwatchError


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HEAPWATCH_")]:
        monkeypatch.delenv(name)


def from_file(tmp_path, content, **flags):
    path = tmp_path / "heapwatch.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings({"config": str(path)} | flags)


def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAPWATCH_KAFKA", "variable:1")
    monkeypatch.setenv("HEAPWATCH_GROUP", "variable")
    text = 'kafka = "file:1"\ngroup = "file"\npartitions = 3\nwatch = ["a"]'
    settings = from_file(tmp_path, text, kafka="flag:1", watch=(), listen=None)
    assert (settings.kafka, settings.group, settings.partitions, settings.watch) == (
        "flag:1",
        "variable",
        3,
        ["a"],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_and_type_it(tmp_path, encoding):
    text = '# café\r\n\r\nwindow-seconds = "5"\r\nwatch = "/logs/*.log"\r\ndata_dir = "~/gc"'
    settings = from_file(tmp_path, text.encode(encoding))
    assert (settings.window_seconds, settings.watch) == (5, ["/logs/*.log"])
    assert str(settings.data_dir) == os.path.expanduser("~/gc")  # noqa: PTH111


def test_words_in_any_case_any_line_end_and_a_tilde_in_any_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    text = 'log_level = "DEBUG"\rkafka_sasl = "plain"\rdrop_folder = "~/drop"\rrules = "~/rules.toml"'
    settings = from_file(tmp_path, text)
    assert (settings.log_level, settings.kafka_sasl) == ("debug", "PLAIN")
    assert (str(settings.drop_folder), str(settings.rules)) == ("/home/me/drop", "/home/me/rules.toml")


@pytest.mark.parametrize(
    ("text", "globs"), [("/a/*.log", ["/a/*.log"]), ('["a", "b"]', ["a", "b"]), ("a, b", ["a", "b"])]
)
def test_a_list_in_a_variable(monkeypatch, text, globs):
    monkeypatch.setenv("HEAPWATCH_WATCH", text)
    assert load_settings({}).watch == globs


def test_a_misspelt_key_is_named(tmp_path, monkeypatch):
    with pytest.raises(HeapwatchError, match=r"unknown setting partitons in .*did you mean partitions"):
        from_file(tmp_path, "partitons = 3")
    monkeypatch.setenv("HEAPWATCH_KAFAK", "a:1")
    with pytest.raises(HeapwatchError, match=r"HEAPWATCH_KAFAK.*did you mean HEAPWATCH_KAFKA"):
        load_settings({})


def test_the_variables_that_kubernetes_makes_for_a_service_are_not_settings(monkeypatch):
    for name in ("SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT", "SERVER_PORT_8470_TCP_ADDR", "REDIS_PORT"):
        monkeypatch.setenv(f"HEAPWATCH_{name}", "tcp://192.0.2.1:8470")
    monkeypatch.setenv("HEAPWATCH_PARTITIONS", "")
    assert load_settings({}).partitions == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("window_seconds = 7", "window_seconds: .*divide 60"),
        ('events_topic = "a b"', "events_topic"),
        ('kafka_ca_file = "/no/such/file"', "kafka_ca_file"),
        ("kafka = localhost:9092", "line 1.*put text in quotes"),
        ("token: s3cret", "NAME = VALUE"),
        ("token = \u201cs3cret\u201d", "straight quotes"),
        ("token =\xa0's3cret'", "no-break space"),
        ("discover = False", "true or false"),
        ("beam_poll_seconds = 1,5", "decimal point"),
        ("window_seconds = 10s", "no unit"),
        ('data_dir = "C:\\Users\\me"', "single quotes"),
        ("```toml\npartitions = 3\n```", "remove the ``` lines"),
        ("partitions = 3\npartitions = 4\n", "line 2.*twice"),
        pytest.param("partitions = " + "9" * 5000, "too long", id="digits"),
        pytest.param("watch = " + "[" * 5000, "deeply nested", id="brackets"),
        pytest.param("a." * 100_000 + "a = 1", "deeply nested", id="dots"),
        pytest.param(f"log_time_zone = '{'a/' * 100_000}a'", "such as Europe/Paris", id="zone"),
        ("log_time_zone = 'Europe'", "log_time_zone"),
        pytest.param("#" * (2**20 + 1), "over 1 MiB", id="size"),
        ("token = ['s3cret']", "token"),
    ],
)
def test_a_bad_value_is_named_in_one_line(tmp_path, text, cause):
    with pytest.raises(HeapwatchError, match=cause) as raised:
        from_file(tmp_path, text)
    assert "\n" not in str(raised.value)
    assert "s3cret" not in str(raised.value)
