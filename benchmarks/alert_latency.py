"""Seconds from the end of a real JVM's long pause to its alert in Alertmanager, with default settings.

python -m benchmarks.alert_latency
"""

import re
import tempfile
import time
from datetime import datetime
from pathlib import Path

import click

from heapwatch_alerts.rules.pauses import GcPauseLong
from tests.support.alertmanager import Peer
from tests.support.fleet import Fleet, running_stack
from tests.support.processes import REPOSITORY, Processes, eventually

_PAUSES = 5
_PAUSE = re.compile(r"^\[(.+?)\].* Pause .* ([\d.]+)ms$", re.MULTILINE)


def _latency_seconds(processes: Processes, peer: Peer, log: Path) -> float:
    flags = ["-XX:+UseSerialGC", "-Xms1500m", "-Xmn1200m", f"-Xlog:gc:file={log}:time,uptime,tags"]
    source = REPOSITORY / "tests/workloads/jvm/Service.java"
    jvm = processes.start(["java", *flags, source, "seconds=60", "nodes=50", "explicit=5"])
    while log.stem not in (alert["labels"]["service"] for alert in peer.alerts()):
        if jvm.poll() is not None:
            raise click.ClickException("no alert came")
        time.sleep(0.1)
    heard = time.time()
    jvm.kill()
    pauses = _PAUSE.findall(log.read_text())
    ended = next(end for end, length_ms in pauses if float(length_ms) >= 1000 * GcPauseLong.warning_seconds)
    return heard - datetime.fromisoformat(ended).timestamp()


@click.command(help=__doc__)
def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        running_stack(Path(name, "stack")) as stack,
        Processes(Path(name), print_logs=False) as processes,
    ):
        fleet, peer = Fleet(stack, processes), Peer(processes).start()
        del fleet.values["window_seconds"], fleet.values["grace_seconds"]
        server = fleet.role("server", HEAPWATCH_ALERTMANAGER=peer.url)
        roles = [server, fleet.role("worker"), fleet.role("agent", "--watch", f"{name}/*.log")]
        eventually(lambda: [role.get("/healthz") for role in roles])
        for turn in range(_PAUSES):
            click.echo(f"{_latency_seconds(processes, peer, Path(name, f'jvm{turn}x.log')):.1f} s")


if __name__ == "__main__":
    main()
