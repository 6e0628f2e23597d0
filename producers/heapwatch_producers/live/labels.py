"""Puts a process's description together, under OpenTelemetry's attribute names."""

from collections.abc import Mapping

from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.system.kubernetes import Pods
from heapwatch_schemas.envelope import Process

SERVICE = "service.name"
VERSION = "service.version"


class Labeller:
    def __init__(self, settings: CollectorSettings, host: str, pods: Pods) -> None:
        self.host, self._pods = host, pods
        self._chosen = settings.labels | ({SERVICE: settings.service} if settings.service else {})

    def describe(self, process_id: int, runtime: str, name: str, labels: Mapping[str, str]) -> Process:
        """The settings win over `labels`, those over the pod's metadata, and that over `name`."""
        merged = {**self._pods.labels_for(labels), **labels, **self._chosen}
        service, version = merged.pop(SERVICE, None), merged.pop(VERSION, "")
        return Process(process_id, runtime, service or name, version, self.host, merged)
