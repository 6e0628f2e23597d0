"""Generated pod logs, and a stand-in for the Kubernetes API on loopback."""

import json
import socket
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.system.kubernetes import Pods
from tests.support.collecting import SECOND_NS, Collecting
from tests.support.generated_logs import G1Run
from tests.support.processes import need

UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
WRITTEN = int(time.time()) - 600
KILLED = {"exitCode": 137, "reason": "OOMKilled", "containerID": "containerd://" + "a" * 64}
POD = {
    "metadata": {
        "name": "shop-5d9c7b-x2x7q",
        "namespace": "retail",
        "uid": UID,
        "labels": {"pod-template-hash": "5d9c7b", "team": "checkout", "other": "left out"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "shop-5d9c7b"}],
    },
    "spec": {"nodeName": "node-7", "containers": [{"name": "app", "image": "images.test:5000/shop:4.2"}]},
    "status": {"containerStatuses": [{"name": "app", "lastState": {"terminated": KILLED}}]},
}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        answers = {
            f"/api/v1/namespaces/monitoring/pods/{socket.gethostname()}": {"spec": {"nodeName": "node-7"}},
            "/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-7&resourceVersion=0": {"items": [POD]},
        }
        is_allowed = self.headers["Authorization"] == "Bearer the-token"
        self.send_response((200 if self.path in answers else 404) if is_allowed else 403)
        self.end_headers()
        self.wfile.write(json.dumps(answers.get(self.path) if is_allowed else {}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The settings that stand for a node's standard folders."""
    account, key = tmp_path / "account", tmp_path / "key"
    for folder in (account, tmp_path / "pods"):
        folder.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -days 1"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", account / "ca.crt"]
    subprocess.run([need("openssl", "OpenSSL"), *request.split(), *files], check=True, capture_output=True)
    (account / "token").write_text("the-token")
    (account / "namespace").write_text("monitoring")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(account / "ca.crt", key)
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
        monkeypatch.delenv("NODE_NAME", raising=False)
        # This machine's own processes are no part of the test.
        monkeypatch.setattr("heapwatch_producers.live.collector.runtime_modules", lambda name: [])
        yield {"discover": True, "pod_logs_folder": tmp_path / "pods", "service_account_folder": account}
        server.shutdown()


def as_cri(text, second):
    """Each line in two parts, with a line of the application's on the other stream between them."""
    moment = datetime.fromtimestamp(WRITTEN + second, UTC).strftime("%Y-%m-%dT%H:%M:%S.000000007Z")
    return "".join(
        f"{moment} stdout P {line[:30]}\n{moment} stderr F a secret\n{moment} stdout F {line[30:]}\n"
        for line in text.splitlines()
    )


def pod_log(cluster, text, container="app", restarts=0):
    log = cluster["pod_logs_folder"] / f"retail_shop-5d9c7b-x2x7q_{UID}/{container}/{restarts}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(text)
    return log


def test_pod_logs_are_followed_with_no_settings(tmp_path, cluster):
    run, again = G1Run(), G1Run()
    log = pod_log(cluster, as_cri(run.header() + run.pause(), 0))
    reading = Collecting(tmp_path / "state", pod_labels=["team"], **cluster).collect()
    log.rename(log.with_name("0.log.20270102-030405"))
    pod_log(cluster, as_cri(run.pause(), 5))
    reading.collect(after_seconds=60)
    assert {status.state for status in reading.events("SourceStatus")} == {"following"}
    pod_log(cluster, as_cri(again.header() + again.pause(), 9), restarts=1)
    reading.collect(after_seconds=60)

    assert reading.durations_by_process() == [run.durations_ns, again.durations_ns]
    assert [pause.time for pause in reading.events("GcPause")] == [
        (WRITTEN + second) * SECOND_NS + 7 for second in (0, 5, 9)
    ]
    first = next(iter(reading.processes.values()))
    assert (first.service, first.version, first.host) == ("shop", "4.2", "node-7")
    assert first.labels == {
        "k8s.namespace.name": "retail",
        "k8s.pod.name": "shop-5d9c7b-x2x7q",
        "k8s.pod.uid": UID,
        "k8s.container.name": "app",
        "k8s.container.restart_count": "0",
        "k8s.deployment.name": "shop",
        "k8s.pod.label.team": "checkout",
        "log.file.path": str(log),
    }
    assert reading.events("SourceStatus", first.id)[-1].state == "ended"
    assert reading.events("Skipped") == []
    assert "secret" not in repr(reading.counted)


def test_a_pod_with_no_gc_lines_gives_nothing(tmp_path, cluster):
    pod_log(cluster, as_cri("GET /index.html 200\n" * 100, 0))
    assert Collecting(tmp_path / "state", **cluster).collect().collect(after_seconds=60).counted == []


def test_without_the_right_to_list_pods_the_path_gives_the_labels(tmp_path, cluster, monkeypatch, caplog):
    (cluster["service_account_folder"] / "token").write_text("another")
    monkeypatch.setattr("heapwatch_producers.live.system.kubernetes._AWAITED_SECONDS", 0)
    monkeypatch.setenv("NODE_NAME", "node-7")
    pod_log(cluster, as_cri(G1Run().pause(), 0))
    reading = Collecting(tmp_path / "state", **cluster).collect()
    reading.collector.close()
    [process] = reading.processes.values()
    assert (process.service, process.host, process.labels["k8s.namespace.name"]) == (
        "app",
        "node-7",
        "retail",
    )
    assert "allow the service account to list pods" in caplog.text


def test_the_pods_status_tells_of_a_kill_for_memory(cluster):
    pods = Pods(CollectorSettings(**cluster))
    pods.start("node-7")
    assert pods.termination("a" * 64) == (137, True)
    pods.close()


@pytest.mark.parametrize(("job", "service"), [("backup-29985120", "backup"), ("migrate-2", "migrate-2")])
def test_every_run_of_a_cron_job_is_one_service(cluster, monkeypatch, job, service):
    monkeypatch.setitem(POD["metadata"], "ownerReferences", [{"kind": "Job", "name": job}])
    pods = Pods(CollectorSettings(**cluster))
    pods.start("node-7")
    labels = pods.labels_for({"k8s.pod.uid": UID, "k8s.container.name": "app"})
    assert (labels["service.name"], labels["k8s.job.name"]) == (service, job)
    pods.close()
