"""What the cases share: a result's shape, and the peers' builds."""

import os
import subprocess
from pathlib import Path
from typing import Any

import psutil

type Result = dict[str, Any]

RUNS = 3
SEED = int(os.environ.get("SEED", 1))
PEERS = Path(__file__).parent / "peers"
BUILD = Path(__file__).parents[1] / "build/bench"


def against_peer(name: str, ours: float, peer: float, target: float, *, more_is_better: bool) -> Result:
    ratio = ours / peer if more_is_better else peer / ours
    return {
        "name": name,
        "ours": ours,
        "peer": peer,
        "ratio": ratio,
        "target": target,
        "met": ratio >= target,
    }


def under_limit(name: str, ours: float, limit: float) -> Result:
    return {"name": name, "ours": ours, "peer": None, "ratio": None, "target": limit, "met": ours < limit}


def cpu_seconds(*pids: int) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:4]) for pid in pids)


def java_peer(name: str) -> str:
    """Builds a peer from its folder, and gives its class path."""
    source, built = PEERS / name, BUILD / "peers" / name
    resolve = ["-q", "-B", "-f", source, "dependency:copy-dependencies", f"-DoutputDirectory={built}/lib"]
    subprocess.run(["mvn", *resolve], check=True)
    subprocess.run(["javac", "-cp", f"{built}/lib/*", "-d", built, *source.glob("*.java")], check=True)
    return f"{built}:{built}/lib/*"
