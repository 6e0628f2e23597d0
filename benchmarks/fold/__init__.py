"""Events per CPU-second from a prefilled topic to published windows, beside Kafka Streams and Quix."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.fold.shapes import PARTITIONS, Shape, fill
from benchmarks.fold.sides import Run, kafka_streams, quix_streams, run_heapwatch
from benchmarks.measuring import RUNS, SEED, Result, against_peer
from heapwatch_core import kafka
from tests.support.fleet import Fleet, running_stack
from tests.support.processes import Processes

# The small fleet collects about once a second, and the large one about once a window.
SHAPES = [
    Shape(1_000, 1, 1_000, 60),
    Shape(1_000, 16, 6_400, 400),
    Shape(1_000, 256, 6_400, 400),
    Shape(100_000, 1, 16, 10),
    Shape(100_000, 16, 48, 30),
    Shape(100_000, 256, 48, 30),
]
QUIX_SHAPE = Shape(1_000, 16, 1_600, 100)


def _compared(peer: str, shape: Shape, target: float, sides: dict[str, Callable[[], Run]]) -> Result:
    """The sides take turns. The peer's figure is that of its fastest job."""
    runs: dict[str, list[Run]] = {name: [] for name in sides}
    for _ in range(RUNS):
        for name, run_once in sides.items():
            runs[name].append(run_once())
    digests = {run.digest for of_side in runs.values() for run in of_side}
    assert len(digests) == 1, f"the results differ: {runs}"
    costs = {
        name: {field: median(getattr(run, field) for run in of_side) for field in Run._fields[:3]}
        for name, of_side in runs.items()
    }
    rates = {name: shape.events / cost["cpu_seconds"] for name, cost in costs.items()}
    ours = rates.pop("heapwatch")
    result = against_peer(
        f"events per CPU-second, {shape}, {peer}", ours, max(rates.values()), target, more_is_better=True
    )
    return result | {"events": shape.events, "rows": digests.pop()[0], "costs": costs}


def run() -> list[Result]:
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        running_stack(Path(folder)) as stack,
        Processes(Path(folder)) as processes,
    ):
        streams, quix = kafka_streams(stack, processes), quix_streams(stack, processes)
        for shape in [*SHAPES, QUIX_SHAPE]:
            source = Fleet(stack, processes, PARTITIONS)
            fill(source, shape, SEED)
            sides = {"heapwatch": partial(run_heapwatch, stack, source)}
            if shape is QUIX_SHAPE:
                results.append(
                    _compared("Quix Streams", shape, 20, sides | {"quix": partial(quix.run, "quix", source)})
                )
            else:
                jobs = {style: partial(streams.run, style, source) for style in ("processor", "dsl")}
                for warm_up in jobs.values():
                    warm_up()
                target = 1 if shape.events_per_message == 1 else 2
                results.append(_compared("Kafka Streams", shape, target, sides | jobs))
            print(results[-1], flush=True)
            with closing(kafka.admin_client(source.settings)) as admin:
                admin.delete_topics([source.values["events_topic"]])
    return results
