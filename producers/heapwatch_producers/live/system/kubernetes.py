"""The metadata of this node's pods, from the Kubernetes API."""

import json
import logging
import os
import socket
import threading
import time
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from heapwatch_core import metrics
from heapwatch_core.tls import tls_context
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.system.pod_labels import CONTAINER_ID, CONTAINER_NAME, POD_UID, labels_of

_TIMEOUT_SECONDS = 10
# Labels hardly change, so the list is fetched when something is missing from it, and otherwise seldom.
_REFRESH_SECONDS = 600
_LEAST_GAP_SECONDS = 2
_LONGEST_GAP_SECONDS = 60
_AWAITED_SECONDS = 6

_log = logging.getLogger(__name__)


class Termination(NamedTuple):
    exit_code: int
    was_killed_for_memory: bool


class _Known(NamedTuple):
    # By pod uid and container name.
    labels: dict[tuple[str, str], dict[str, str]]
    # By container id.
    names: dict[str, str]
    terminations: dict[str, Termination]


class Pods:
    """Answers at once from what is known. A thread of its own asks the API. Outside a cluster it is empty."""

    def __init__(self, settings: CollectorSettings) -> None:
        self._settings = settings
        host, port = (
            os.environ.get("KUBERNETES_SERVICE_HOST"),
            os.environ.get("KUBERNETES_SERVICE_PORT", "443"),
        )
        self.is_available = bool(host and settings.discover and settings.pod_logs_folder.is_dir())
        self._url = f"https://[{host}]:{port}" if ":" in (host or "") else f"https://{host}:{port}"
        self._known = _Known({}, {}, {})
        self._wanted = threading.Event()
        self._asked_for: dict[object, float] = {}
        self._is_closed = False

    def node_name(self) -> str | None:
        """The node that this pod runs on. A pod's host name is its own name."""
        try:
            namespace = (self._settings.service_account_folder / "namespace").read_text().strip()
            pod = self._get(f"/api/v1/namespaces/{quote(namespace)}/pods/{quote(socket.gethostname())}")
            return str(pod["spec"]["nodeName"])
        except Exception as error:
            _log.warning("cannot learn the node's name: set NODE_NAME from spec.nodeName (%s)", error)
            return None

    def start(self, node: str) -> None:
        """The first list is awaited, since a backlog would otherwise be read under fallback names."""
        if self.is_available:
            self._refresh(node)
            threading.Thread(target=self._keep_fresh, args=[node], name="pods", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self._wanted.set()

    def is_awaited(self, uid: str, container: str) -> bool:
        """Whether the metadata is missing, and may come within seconds."""
        return (uid, container) not in self._known.labels and self._ask_for((uid, container))

    def labels_for(self, labels: Mapping[str, str]) -> dict[str, str]:
        """What is known of the container that `labels` name."""
        if POD_UID not in labels:
            return {}
        name = labels.get(CONTAINER_NAME) or self._known.names.get(labels.get(CONTAINER_ID, ""), "")
        self.is_awaited(labels[POD_UID], name)
        return self._known.labels.get((labels[POD_UID], name), {})

    def termination(self, container_id: str) -> Termination | None:
        if container_id not in self._known.terminations:
            self._wanted.set()
        return self._known.terminations.get(container_id)

    def _ask_for(self, missing: object) -> bool:
        """A pod may have left the API before its files are read, so each is only asked for briefly."""
        if not self.is_available:
            return False
        if len(self._asked_for) > 10_000:
            self._asked_for.clear()
        now = time.monotonic()
        is_new = now - self._asked_for.setdefault(missing, now) < _AWAITED_SECONDS
        if is_new:
            self._wanted.set()
        return is_new

    def _keep_fresh(self, node: str) -> None:
        gap_seconds = _LEAST_GAP_SECONDS
        while True:
            time.sleep(gap_seconds)
            self._wanted.wait(_REFRESH_SECONDS)
            if self._is_closed:
                return
            self._wanted.clear()
            gap_seconds = (
                _LEAST_GAP_SECONDS if self._refresh(node) else min(2 * gap_seconds, _LONGEST_GAP_SECONDS)
            )

    def _refresh(self, node: str) -> bool:
        # With resourceVersion 0 the API server answers from its cache, and spares etcd.
        query = urlencode({"fieldSelector": f"spec.nodeName={node}", "resourceVersion": "0"})
        known = _Known({}, {}, {})
        try:
            for pod in self._get(f"/api/v1/pods?{query}")["items"] or ():
                self._add(pod, known)
        except Exception as error:
            metrics.TASK_ERRORS.labels("pod metadata").inc()
            is_refused = isinstance(error, HTTPError) and error.code in (401, 403)
            fix = "allow the service account to list pods" if is_refused else f"check the way to {self._url}"
            _log.warning("cannot list this node's pods: %s (%s)", fix, error)
            self._wanted.set()
            return False
        # A pod's last lines are read after it has left the list, and must keep its labels.
        gone = [item for item in self._known.labels.items() if item[0] not in known.labels]
        self._known = known._replace(labels=known.labels | dict(gone[:1000]))
        return True

    def _add(self, pod: dict[str, Any], known: _Known) -> None:
        metadata = pod["metadata"]
        # A static pod's files go by its hash, and not by the uid that the API gave its mirror.
        uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror", metadata["uid"])
        for container in [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]:
            known.labels[uid, container["name"]] = labels_of(pod, container, self._settings.pod_labels)
        status = pod.get("status", {})
        for container in [*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())]:
            known.names[container.get("containerID", "").rpartition("/")[2]] = container["name"]
            for state in ("state", "lastState"):
                if ended := container.get(state, {}).get("terminated"):
                    container_id = ended.get("containerID", "").rpartition("/")[2]
                    known.terminations[container_id] = Termination(
                        ended["exitCode"], ended.get("reason") == "OOMKilled"
                    )
        known.names.pop("", None)

    def _get(self, path: str) -> Any:
        # Not httpx, to keep the agent small.
        folder = self._settings.service_account_folder
        secure = urllib.request.HTTPSHandler(context=tls_context(folder / "ca.crt"))
        request = urllib.request.Request(self._url + path)
        # The kubelet replaces the token about once an hour.
        request.add_unredirected_header("Authorization", f"Bearer {(folder / 'token').read_text().strip()}")
        opener = urllib.request.build_opener(secure, urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response)
