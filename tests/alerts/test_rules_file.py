import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import Rulebook, load_rulebook
from heapwatch_alerts.rules import BUILT_IN
from heapwatch_alerts.rules_file import parse_rules
from heapwatch_core.errors import HeapwatchError
from tests.support.processes import REPOSITORY, heapwatch
from tests.support.samples import process
from tests.support.simulated import findings, history_with, pause

RECORDINGS = REPOSITORY / "tests/recordings/service"
OWN = '[own.Slow]\nmetric = "GcPause.duration_ns"\n'


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "rules.toml").write_text(text, encoding=encoding)
        return load_rulebook(tmp_path / "rules.toml")

    return loaded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_are_tuned_and_disabled_by_service(load, encoding):
    rulebook = load(
        """[rules.GcPauseLong]\r
        warning_seconds = 0.1
        [services."batch-*".GcPauseLong]
        enabled = false
        [services.batch-urgent.GcPauseLong]
        enabled = true
        severity = "critical"
        """,
        encoding,
    )
    services = ["it's a shop", "batch-nightly", "batch-urgent"]
    history = history_with([pause(0, 200, process(number, name)) for number, name in enumerate(services, 1)])
    found = {each.service: each.severity for each in findings(history, "GcPauseLong", 5, rulebook)}
    assert found == {"it's a shop": "warning", "batch-urgent": "critical"}


@pytest.mark.parametrize(
    ("statistic", "value"),
    [
        ("count", 100),
        ("sum", 5050e6),
        ("mean", 50.5e6),
        ("max", 100e6),
        ("p90", 90e6),
        ("rate", 5050e6 / 100),
    ],
)
@pytest.mark.parametrize("seconds", [None, 100])
def test_an_own_rule(load, statistic, value, seconds):
    cause = "it's $a 'cause'"
    samples = [pause(number, number, cause=cause) for number in range(1, 101)] + [pause(0, 999)]
    rule = (
        f'{OWN}statistic = "{statistic}"\nwhere = {{ cause = "{cause}" }}\nsummary = "$service: $nothing"\n'
    )
    [found] = findings(history_with(samples), "Slow", seconds, load(f"{rule}above = {value * 0.95}"))
    assert (found.rule, found.summary) == ("Slow", "shop: $nothing")
    assert found.evidence["value"] == pytest.approx(value, rel=0.011)
    assert findings(history_with(samples), "Slow", seconds, load(f"{rule}above = {value * 1.05}")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[rules.heapleak]", "did you mean HeapLeak"),
        ("[rule.HeapLeak]", "did you mean rules"),
        ("[rules.GcPauseLong]\nwarning_second = 1", "did you mean warning_seconds"),
        ('[rules.GcPauseLong]\nwarning_seconds = "1s"', "warning_seconds: Input should be a valid number"),
        ("[rules.GcPauseLong]\nwarning_seconds = nan", "must be a number"),
        ("[rules.HeapNearlyFull]\nwarning_share = 90", "write 0.9"),
        ("[rules]\nHeapLeak = false", "only tables"),
        ("[services.com.example.shop.HeapLeak]\nenabled = false", "needs quotes"),
        ("[own.HeapLeak]", "no built-in rule's name"),
        (OWN + 'statistic = "max"', "give a threshold"),
        (OWN + 'statistic = "max"\nabove = 1\nwhere = { kinds = "full" }', "did you mean kind"),
        ('[own.A]\nmetric = "HeapFloor.live_byte"\nstatistic = "max"', "did you mean HeapFloor.live_bytes"),
        ('[own.A]\nmetric = "HeapFloor.live_bytes"\nstatistic = "p99"\nabove = 1', "no percentiles"),
        ("groups:\n  - name: gc", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(HeapwatchError, match=message) as refusal:
        load(text)
    assert "\n" not in str(refusal.value)


@settings(max_examples=25)
@given(st.data())
def test_any_settings_are_refused_or_can_be_run(read, data):
    values = st.sampled_from([0, 1, 0.5, 1e-300, 3e8, 2**53, -1, True, "x", [], float("inf")])
    document = {}
    for rule in BUILT_IN:
        for key in sorted(vars(rule).keys() - {"enabled"}):
            tried = document.get(rule.name, {}) | {key: data.draw(values)}
            try:
                parse_rules({"rules": {rule.name: tried}}, "")
            except HeapwatchError:
                continue
            document[rule.name] = tried
    rulebook = Rulebook(*parse_rules({"rules": document}, ""))
    assert len(review_runs(read(RECORDINGS / "oom-g1.log.xz").query, rulebook)) == 1


def test_the_documented_file_is_valid_and_every_rule_has_a_runbook_entry(tmp_path):
    page = (REPOSITORY / "docs/alerts.md").read_text()
    (tmp_path / "rules.toml").write_text(page.partition("```toml\n")[2].partition("```")[0])
    checked = heapwatch("rules", "check", tmp_path / "rules.toml")
    assert "SlowYoungPauses: " in checked.stdout, checked.stderr
    assert [rule.name for rule in BUILT_IN if f"\n### {rule.name}\n" not in page] == []


def test_rules_test_shows_what_would_have_fired(tmp_path):
    log, rules = RECORDINGS / "explicit-serial.log.xz", tmp_path / "rules.toml"
    [alert] = json.loads(heapwatch("rules", "test", log, "--json", "--step", "10s").stdout)["alerts"]
    assert (alert["rule"], alert["evidence"]["calls"]) == ("ExplicitGc", 15)
    printed = heapwatch("rules", "test", log, "--step", "10s")
    heading, summary = printed.stdout.split("\n", 1)
    assert heading.startswith("ExplicitGc (warning) on explicit-serial"), printed.stderr
    assert " ".join(summary.split()).endswith(alert["summary"])
    rules.write_text("[rules.ExplicitGc]\nleast_calls = 16")
    tried = heapwatch("rules", "test", log, "--rules", rules, "--rule", "ExplicitGc")
    assert tried.stdout == "Nothing would have fired.\n"
