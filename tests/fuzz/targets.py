"""Each takes any bytes. It may refuse them with a HeapwatchError; any other exception is a fault."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from typing import NamedTuple

from heapwatch.analysis import history_of
from heapwatch.figures.detail import process_detail
from heapwatch.figures.selection import Span
from heapwatch.listening import listen_address
from heapwatch.reports.runs import runs_of
from heapwatch.settings import load_settings
from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import load_rulebook
from heapwatch_core.clock import SECOND_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.reading.files import read_paths
from heapwatch_producers.reading.limits import all_within_limits
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import single_object_header
from heapwatch_sinks.history.store import History
from heapwatch_streams.decoding import Decoded, EnvelopeDecoder
from heapwatch_streams.marks import Marks
from heapwatch_streams.window_messages import WindowDecoder, joined
from heapwatch_streams.windows import OpenWindows
from tests.fuzz import samples
from tests.support.binary_files import assert_sendable
from tests.support.readers import Read


def _reader(path, chance):
    data = path.read_bytes()
    whole = Read(data)
    assert_sendable(all_within_limits(whole.batches))
    name = whole.stream.format and whole.stream.format.name
    cuts = [chance.randint(0, len(data)) for _ in range(5)]
    assert _by_process(Read(data, cuts)) == _by_process(whole), f"{name} depends on the chunking"


def _by_process(read):
    """Writers that share a file have no order among them."""
    found = defaultdict(list)
    for process, event in read.owned:
        found[process.id].append(event)
    return found


def _batches(path):
    return read_paths([path], lambda note: None, lambda size_bytes: None)


def _archive(path, chance):
    assert_sendable(_batches(path))


def _report(path, chance):
    with closing(history_of(_batches(path))) as history:
        for run in runs_of(history.query, review_runs(history.query, load_rulebook(None)), [])[:2]:
            json.dumps(run.as_json(), allow_nan=False)
            process_detail(history.query, Span(), run.stored, samples.NOW_NS)


def _settings(path, chance):
    listen_address("up", load_settings({"config": str(path)}))


def _rules(path, chance):
    load_rulebook(path)


@cache
def _decoders():
    schema = message_schema("Windows")
    return EnvelopeDecoder(lambda headers: {}), WindowDecoder(
        lambda _: {single_object_header(schema): schema}
    )


def _envelope(path, chance):
    windows = OpenWindows(SECOND_NS, Marks())
    for outcome in _decoders()[0].decode([path.read_bytes()]):
        if isinstance(outcome, Decoded):
            windows.add(outcome.batches, outcome.message * 0 + samples.NOW_NS)
            _store(windows.close())


def _window(path, chance):
    if (message := _decoders()[1].decode(path.read_bytes())) and (parts := joined([message])):
        _store(parts)


def _store(parts):
    """What passes decoding must be stored, or it would be read again for ever."""
    with closing(History()) as history:
        try:
            history.store([parts])
        except HeapwatchError as error:
            raise AssertionError("the history refuses it") from error


class Target(NamedTuple):
    samples: Callable
    read: Callable

    def survives(self, path, chance):
        with suppress(HeapwatchError):
            self.read(path, chance)


TARGETS = {
    "readers": Target(samples.files, _reader),
    "reports": Target(samples.files, _report),
    "archives": Target(samples.archives, _archive),
    "settings": Target(samples.settings, _settings),
    "rules": Target(samples.rules, _rules),
    "envelopes": Target(samples.envelopes, _envelope),
    "windows": Target(samples.windows, _window),
}
