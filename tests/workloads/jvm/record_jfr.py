"""Records tests/producers/jvm/jfr/g1-two-chunks.jfr.xz: `python -m tests.workloads.jvm.record_jfr`."""

import lzma
import tempfile
import time
from pathlib import Path

from tests.support.processes import REPOSITORY, Processes
from tests.support.stepped_jvm import SteppedJvm

# None of these holds a path, a property or the environment.
EVENTS = (
    "GarbageCollection GCPhasePause GCPhasePauseLevel1 G1GarbageCollection YoungGarbageCollection "
    "TenuringDistribution GCHeapSummary G1HeapSummary MetaspaceSummary EvacuationInformation GCCPUTime "
    "GCConfiguration GCHeapConfiguration GCSurvivorConfiguration GCReferenceStatistics"
)

with tempfile.TemporaryDirectory() as name, Processes(Path(name)) as processes:
    settings = ",".join(f"+jdk.{event}#enabled=true" for event in EVENTS.split())
    recording = f"-XX:StartFlightRecording:settings=none,filename=run.jfr,{settings}"
    jvm = SteppedJvm(processes, 25, "-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent", recording)
    for step in ("churn 100", "full", "churn 100", "new chunk", "churn 100", "churn 100"):
        if step == "new chunk":
            jvm.jcmd("JFR.dump", "filename=unused.jfr")
        jvm.do(step)
        time.sleep(1.1)
    jvm.end()
    recorded = lzma.compress(Path(name, "run.jfr").read_bytes())
    (REPOSITORY / "tests/producers/jvm/jfr/g1-two-chunks.jfr.xz").write_bytes(recorded)
