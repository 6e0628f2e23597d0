"""The page and the HTML report, in headless Chromium."""

from urllib.parse import parse_qs, urlsplit

import pytest

from heapwatch.demo.tapes import RECORDINGS
from heapwatch_schemas.events import AllocStat, HeapCensus, MethodStat, SourceStatus
from tests.app.stations import AWKWARD, at, pause, process, stored
from tests.support.browser import Tab, chromium
from tests.support.processes import Processes, eventually, heapwatch, need

SICK = {"checkout", "catalog", "search", "ledger", "risk", "presence", "courier-app"}


@pytest.fixture(scope="module")
def browser():
    with chromium(need("chromium", "Chromium")) as started:
        yield started


@pytest.fixture
def tab(browser):
    opened = Tab(browser, timezone_id="Asia/Kolkata")
    yield opened
    opened.page.close()
    assert opened.errors == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("demo")) as started:
        up = started.role("up", "--demo")
        eventually(lambda: firing_services(up) >= SICK)
        yield up
        up.stop()


def firing_services(up):
    alerts = up.get("/api/v1/alerts", state="firing")["alerts"]
    return {alert["service"] for alert in alerts if alert["severity"] != "info"}


def url_state(page):
    return {name: value for name, [value] in parse_qs(urlsplit(page.url).query).items()}


def tooltip(page, plot):
    """What the pointer brings up at the middle of a chart."""

    def shown():
        page.mouse.move(0, 0)
        plot.locator(".nsewdrag").hover(force=True)
        page.wait_for_timeout(100)
        return plot.locator(".hoverlayer").text_content() or False

    return eventually(shown, 30)


def test_the_demos_healthy_services_raise_nothing(demo):
    assert firing_services(demo) == SICK


@pytest.mark.parametrize(
    ("service", "rule", "chart", "drawn"),
    [
        ("checkout", "HeapLeak", "Heap", "Forecast"),
        ("search", "PrematurePromotion", "Age table", "age 1"),
        ("ledger", "HeapLeak", "Heap census", "AuditEntry"),
        ("risk", "SparkWaste", "Spark outcomes", "Fizzled"),
        ("presence", "CarrierFragmentation", "Carrier space by allocator", "binary_alloc"),
        ("courier-app", "HeapLeak", "Heap", "Floor"),
    ],
)
def test_from_an_alert_to_its_evidence_in_two_clicks(demo, tab, service, rule, chart, drawn):
    page = tab.open(demo.url)
    page.locator("a.alert", has_text=service).filter(has_text=rule).first.click()
    finding = tab.settled().locator(".finding").filter(has=page.get_by_text(rule, exact=True))
    assert "What to do" in finding.inner_text()
    finding.get_by_role("link", name=f"{chart} ↓").click()
    assert page.locator(".chart:target :is(.trace, .hm)").count() > 0
    assert drawn in page.locator(".chart:target").text_content()
    assert (page.locator(".badge", has_text="synthetic").count() > 0) == (service == "courier-app")


def test_an_alerts_own_link_shows_it(demo, tab):
    [alert, *_] = demo.get("/api/v1/alerts", service="presence", state="firing")["alerts"]
    assert alert["rule"] in tab.open(alert["url"]).locator(".finding").first.inner_text()


def test_a_comparisons_finding_leads_from_the_process_to_its_service(demo, tab):
    alerts = demo.get("/api/v1/alerts", service="checkout")["alerts"]
    [regression] = [alert for alert in alerts if alert["rule"] == "ReleaseRegression"]
    page = tab.open(f"{demo.url}/?view=process&process={regression['findings'][0]['process']}")
    page.get_by_role("link", name="Compare it with the others").first.click()
    assert "the one before" in tab.settled().inner_text("main")


def test_the_keyboard_reaches_a_service_and_the_url_keeps_the_state(demo, tab):
    page = tab.open(demo.url)
    page.get_by_label("Time range").select_option("now-15m")
    page.keyboard.press("/")
    page.keyboard.type("2.4.0")
    page.wait_for_url("**search=2.4.0")
    assert tab.open(page.url).locator("a.name").all_inner_texts() == ["checkout"]
    assert (page.get_by_label("Search").input_value(), url_state(page)["from"]) == ("2.4.0", "now-15m")
    while page.evaluate("document.activeElement.className") != "name":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "× the one before" in tab.settled().inner_text("main")  # noqa: RUF001
    assert url_state(page) == {"view": "service", "service": "checkout", "from": "now-15m"}
    page.go_back()
    page.wait_for_selector(".sparkline")


def test_dragging_over_a_chart_sets_the_range_in_any_time_zone(demo, tab):
    [first, *_] = demo.get("/api/v1/processes", service="accounts")["processes"]
    page = tab.open(f"{demo.url}/?view=process&process={first['id']}")
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 50, steps=4)
    page.mouse.up()
    page.wait_for_url("**to=*")
    span = {name: url_state(page)[name] for name in ("from", "to")}
    part = demo.get(f"/api/v1/processes/{first['id']}", **span)["process"]
    assert 0.1 < part["pauses"]["count"] / first["pauses"]["count"] < 0.4


def test_names_stay_text_everywhere(processes, tmp_path, tab):
    seconds = range(0, 50, 10)
    events = [
        *(pause(second, 5, cause=AWKWARD) for second in seconds),
        *(HeapCensus(*at(second), second, AWKWARD[:44], 1000) for second in seconds),
        MethodStat(*at(1), 1, AWKWARD, 5, 9, 1),
        SourceStatus(*at(1), AWKWARD, AWKWARD, AWKWARD, 0, AWKWARD),
        AllocStat(*at(86_400), gc_count=1),
    ]
    owner = process(1, AWKWARD, AWKWARD, AWKWARD, AWKWARD, **{AWKWARD: AWKWARD})
    up = processes.role("up", "--data-dir", stored(tmp_path / "data", (owner, events)))
    eventually(lambda: up.get("/healthz"))
    page = tab.open(up.url + "/?view=sources")

    def assert_is_text():
        assert AWKWARD in tab.settled().text_content("main")
        assert page.locator("img, svg a, main script").count() == 0

    assert_is_text()
    page.get_by_role("link", name="Fleet").click()
    for _ in ("service", "process"):
        assert_is_text()
        page.locator("a.name").click()
    assert_is_text()
    assert "future-dated" in page.inner_text("main")
    for chart, name in {"census": AWKWARD[:44], "methods": AWKWARD.partition("\x1b")[0]}.items():
        assert name in tooltip(page, page.locator(f"[id$=-{chart}] .plot"))
    assert_is_text()


def test_with_no_data_it_says_how_to_get_some_and_with_no_server_it_says_so(processes, tab):
    up = processes.role("up")
    eventually(lambda: up.get("/healthz"))
    page = tab.open(up.url)
    assert "heapwatch up --watch" in page.inner_text("main")
    assert tab.errors == []
    up.kill()
    page.get_by_text("The server does not answer").wait_for()
    tab.errors.clear()


def test_the_html_report_stands_alone(tmp_path, tab):
    named, report = tmp_path / "<!--<script>", tmp_path / "report.html"
    named.write_bytes((RECORDINGS / "jvm-leak.xz").read_bytes())
    others = RECORDINGS / "ghc-sparks.xz", RECORDINGS / "art-trace-1.xz"
    done = heapwatch("analyze", named, *others, "--html", report, "--baseline", RECORDINGS / "jvm-healthy.xz")
    assert done.returncode == 0, done.stderr
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    page = tab.open(report.as_uri())
    for words in ("<!--<script>", "HeapLeak", "Forecast", "the baseline", "Fizzled", "Top methods"):
        assert words in page.text_content("main")
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
