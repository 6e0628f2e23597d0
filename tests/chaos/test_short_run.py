from tests.chaos.disks import FileSizeLimit
from tests.chaos.harness import FAULTS, Chaos
from tests.chaos.logs import CLOCK_ERRORS_NS
from tests.support.fleet import running_stack
from tests.support.processes import Processes, eventually


def test_one_fault_of_each_kind_changes_no_figure(tmp_path):
    with running_stack(tmp_path / "stack") as stack, Processes(tmp_path) as processes:
        chaos = Chaos(stack, processes, FileSizeLimit(), seed=7)
        for fault in chaos.shuffled_faults(len(FAULTS)):
            chaos.inflict(fault)
        assert chaos.verdict() == []


def test_the_harness_fails_when_duplicates_are_let_through(stack, processes, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'worker' in sys.orig_argv:\n"
        "    from heapwatch_streams.marks import Marks\n"
        "    Marks.admit = lambda self, batches: [e.batch >= 0 for e in batches.events]\n"
    )
    chaos = Chaos(stack, processes, FileSizeLimit(), seed=7, PYTHONPATH=tmp_path)
    eventually(lambda: chaos.hosts_at("server-1") == CLOCK_ERRORS_NS.keys())
    chaos.inflict("delete_agent_state")
    problems = chaos.verdict()
    assert {problem.partition(":")[0] for problem in problems} == {"server-1", "server-2", "server-rebuilt"}
