"""`make chaos`: many faults, then an exact comparison."""

import os
import sys
import tempfile
from pathlib import Path

import click

from tests.chaos.disks import FileSizeLimit, SmallDisk
from tests.chaos.harness import Chaos
from tests.support.fleet import running_stack
from tests.support.processes import Processes


@click.command()
@click.option("--faults", default=130, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--tmpfs", is_flag=True, help="Really fill a small disk. Needs root.")
def main(faults, seed, tmpfs):
    Path("build").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="chaos-", dir="build")).absolute()
    print(f"logs and data are in {os.path.relpath(folder)}")
    disk = SmallDisk(folder / "data") if tmpfs else FileSizeLimit()
    with running_stack(folder / "stack") as stack, disk, Processes(folder, print_logs=False) as processes:
        chaos = Chaos(stack, processes, disk, seed)
        for number, fault in enumerate(chaos.shuffled_faults(faults), 1):
            print(f"{number:4} {fault}", flush=True)
            chaos.inflict(fault)
        problems = chaos.verdict()
    print(*problems, sep="\n")
    print(
        f"{faults} faults, {chaos.recoveries} recoveries, {chaos.pause_count} pauses, {len(problems)} wrong"
    )
    sys.exit(bool(problems))


main()
