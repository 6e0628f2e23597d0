"""A real Alertmanager, and a webhook receiver on loopback."""

import json
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from heapwatch_alerts.model import Alert, Finding
from heapwatch_alerts.notifiers.alertmanager import RESEND_NS, Alertmanager
from heapwatch_alerts.notifiers.changes import Changes
from heapwatch_alerts.notifiers.webhook import Webhook
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError
from tests.support.alertmanager import Peer
from tests.support.processes import eventually, heapwatch

SERVICE = 'a "shop"\n<!here> é'


def firing(severity="warning"):
    finding = Finding("HeapLeak", severity, "It rose.", {"to_bytes": 5}, "Look.", 2**62)
    labels = {"alertname": "HeapLeak", "severity": severity, "service": SERVICE}
    since_ns = time.time_ns() - MINUTE_NS
    return Alert(
        "1",
        "HeapLeak",
        severity,
        "firing",
        SERVICE,
        labels,
        "It rose.",
        [finding],
        since_ns,
        None,
        "http://h/",
    )


def resolved(alert):
    return replace(alert, state="resolved", resolved_ns=time.time_ns())


def test_alertmanager_hears_of_firing_worsening_and_the_end(processes):
    peer = Peer(processes).start()
    notifier, alert = Alertmanager(peer.url + "/", None, None), firing()
    notifier.notify([alert], time.time_ns())
    [heard] = peer.alerts()
    assert (heard["labels"], heard["generatorURL"]) == (alert.labels, alert.url)
    assert datetime.fromisoformat(heard["startsAt"]).timestamp() == pytest.approx(
        alert.since_ns / 1e9, abs=0.01
    )
    assert heard["annotations"]["advice"] == "Look."

    notifier.notify([firing("critical")], time.time_ns())
    assert [each["labels"]["severity"] for each in peer.alerts()] == ["critical"]
    notifier.notify([resolved(firing("critical"))], time.time_ns())
    assert peer.alerts() == []


def test_an_alertmanager_that_was_down_or_forgot_is_told_again(processes):
    peer, alerts = Peer(processes), [firing()]
    notifier = Alertmanager(peer.url.replace("//", "//user:secret@"), None, None)
    with pytest.raises(UnavailableError) as failure:
        notifier.notify(alerts, time.time_ns())
    assert "secret" not in str(failure.value) + notifier.name
    for turn in (1, 2):
        peer.start()
        notifier.notify(alerts, time.time_ns() + 2 * turn * RESEND_NS)
        assert len(peer.alerts()) == 1
        peer.process.kill()
        peer.process.wait()


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((body, self.headers))
            status, retry_after = server.answers.pop(0) if server.answers else (200, "")
            self.send_response(status)
            self.send_header("Retry-After", retry_after)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook"
        server.states = lambda: [(body["rule"], body["state"]) for body, _ in server.heard]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_webhook_is_retried_and_told_each_change_once(receiver):
    said, alert, now_ns = {}, firing(), time.time_ns()
    changes = Changes("webhook", Webhook(receiver.url, "token", None).send, said, said.update)
    receiver.answers = [(500, "soon"), (429, "100")]
    for seconds in (0, 0, 10, 100):
        with pytest.raises(UnavailableError):
            changes.notify([alert], now_ns + seconds * SECOND_NS)
    assert len(receiver.heard) == 2
    changes.notify([alert], now_ns + 111 * SECOND_NS)
    body, headers = receiver.heard[-1]
    assert (body["service"], body["findings"][0]["process"]) == (SERVICE, "4000000000000000")
    assert "<" not in body["text"]
    assert headers["Authorization"] == "Bearer token"
    assert len({headers["Idempotency-Key"] for _, headers in receiver.heard}) == 1

    restarted = Changes("webhook", Webhook(receiver.url, None, None).send, said, said.update)
    for alerts in ([alert], [resolved(alert)], [resolved(alert)], []):
        restarted.notify(alerts, now_ns)
    assert receiver.states()[2:] == [("HeapLeak", "firing"), ("HeapLeak", "resolved")]
    assert said == {"1": None}


def test_a_refused_body_holds_up_no_other(receiver):
    changes = Changes("webhook", Webhook(receiver.url, None, None).send, {}, lambda said: None)
    receiver.answers = [(400, "")]
    alerts = [firing(), replace(firing(), id="2")]
    changes.notify(alerts, time.time_ns())
    changes.notify(alerts, time.time_ns())
    assert [body["id"] for body, _ in receiver.heard] == ["1", "2"]


@pytest.mark.parametrize("url", ["localhost:9093", "http://", "http://a:port/secret"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(HeapwatchError, match="http:// or https://"):
        Webhook(url, None, None)


def test_up_keeps_an_alert_through_a_restart_and_follows_its_rules_file(processes, receiver, tmp_path):
    log, rules = tmp_path / "gc.log", tmp_path / "rules.toml"
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")
    log.write_text(
        f"[{now}][0.005s][info][gc] Using Serial\n"
        f"[{now}][9.000s][info][gc] GC(0) Pause Young (Allocation Failure) 30M->9M(123M) 900.000ms\n"
    )
    rules.write_text("")
    variables = {"HEAPWATCH_WEBHOOK": receiver.url, "HEAPWATCH_RULES": rules}
    up = processes.role("up", "--watch", log, **variables)
    eventually(lambda: receiver.states() == [("GcPauseLong", "firing")])
    [before] = up.get("/api/v1/alerts")["alerts"]
    tried = heapwatch("rules", "test", "--json", "--rule", "GcPauseLong", "--data-dir", tmp_path / "up-data")
    assert [alert["rule"] for alert in json.loads(tried.stdout or "{}")["alerts"]] == ["GcPauseLong"], (
        tried.stderr
    )
    up.stop()

    up = processes.role("up", "--watch", log, **variables)
    [after] = eventually(lambda: up.get("/api/v1/alerts")["alerts"])
    assert (after["id"], after["state"], after["since_ns"]) == (before["id"], "firing", before["since_ns"])
    rules.write_text("[rules.GcPauseLong]\nenabled = false")
    eventually(lambda: receiver.states() == [("GcPauseLong", "firing"), ("GcPauseLong", "resolved")])
