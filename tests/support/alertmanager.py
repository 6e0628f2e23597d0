"""A real Alertmanager on loopback."""

import subprocess

import httpx

from tests.support.processes import eventually, free_port, need


class Peer:
    def __init__(self, processes):
        self.processes, self.port = processes, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        config = self.processes.folder / "alertmanager.yml"
        config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
        flags = {
            "config.file": config,
            "storage.path": self.processes.folder / f"alertmanager-{self.port}",
            "web.listen-address": f"127.0.0.1:{self.port}",
            "cluster.listen-address": "",
        }
        program = need("prometheus-alertmanager", "Alertmanager")
        command = [program, *(f"--{name}={value}" for name, value in flags.items())]
        self.process = self.processes.start(command, stderr=subprocess.DEVNULL)
        eventually(self.alerts)
        return self

    def alerts(self):
        return httpx.get(self.url + "/api/v2/alerts", trust_env=False).json()
