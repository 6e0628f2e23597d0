"""A generated log, as people save it and as tools wrap it, gives the pauses of the clean one."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import subprocess
import tarfile
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.reading import lines, unpacking
from heapwatch_producers.reading.files import read_paths
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_schemas.events import GcPause
from tests.support.generated_logs import G1Run
from tests.support.processes import HEAPWATCH, heapwatch

RUN = G1Run()
LOG = RUN.header() + RUN.pauses(20)
TIME, TIME_NS = "2026-03-04T05:06:07.123456789Z", 1772600767_123456789


def read(*paths):
    notes = []
    batches = list(read_paths(paths, notes.append, lambda size_bytes: None))
    pauses = {}
    for batch in batches:
        if found := [event for event in batch.events if isinstance(event, GcPause)]:
            pauses.setdefault(batch.process.id, []).extend(found)
    return list(pauses.values()), notes


def durations(*paths):
    return [[pause.duration_ns for pause in pauses] for pauses in read(*paths)[0]]


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def each_line(wrap):
    return "".join(wrap(line) + "\n" for line in LOG.splitlines())


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return archive.getvalue()


def tarred(members, layout=tarfile.PAX_FORMAT):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=layout) as packed:
        for name, content in members.items():
            entry, data = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
            entry.size = len(data)
            packed.addfile(entry, io.BytesIO(data))
    return archive.getvalue()


def docker(text):
    return json.dumps({"log": text, "stream": "stdout", "time": TIME}).replace(">", "\\u003e")


def journal(line):
    return json.dumps({"__REALTIME_TIMESTAMP": str(TIME_NS // 1000), "_PID": "7", "MESSAGE": line})


SAVED = {
    "crlf": LOG.replace("\n", "\r\n"),
    "cr": LOG.replace("\n", "\r"),
    "byte order mark": LOG.encode("utf-8-sig"),
    "utf-16": LOG.encode("utf-16"),
    "utf-16 with no mark": LOG.encode("utf-16-be"),
    "blank lines": LOG.replace("\n", "\n\n"),
    "text above": "Here is the log.\n" * 100 + LOG,
    "no final newline": LOG.rstrip(),
    "no-break spaces": LOG.replace(" ", "\xa0"),
    "colours": each_line(lambda line: f"\x1b[0;32m{line}\x1b[0m"),
    "a hole in front": "\0" * 5000 + LOG,
    "gzip": gzip.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
    "xz": lzma.compress(LOG.encode()),
    "zip": zipped({"README": "hello", "logs/gc.log": LOG, "__MACOSX/._gc.log": "\0"}),
    "gzip in zip": zipped({"gc.log.gz": gzip.compress(LOG.encode())}),
    "tar": tarred({"./README": "hello", "./logs/gc.log": LOG, "./logs/._gc.log": "\0"}, tarfile.GNU_FORMAT),
    "tar.gz": gzip.compress(tarred({"/var/../../" + "log" * 99: LOG})),
    "gzip in tar.xz": lzma.compress(tarred({"gc.log.gz": gzip.compress(LOG.encode())})),
}
PACKED = ["gzip", "bzip2", "xz", "zip", "gzip in zip", "tar", "tar.gz", "gzip in tar.xz"]
WRAPPED = {
    "cri": (each_line(lambda line: f"{TIME} stdout F {line}"), TIME_NS),
    "cri in parts": (
        each_line(
            lambda line: f"{TIME} stdout P {line[:40]}\n{TIME} stderr F x\n{TIME} stdout F {line[40:]}"
        ),
        TIME_NS,
    ),
    "docker": (each_line(lambda line: docker(line + "\n")), TIME_NS),
    "docker in parts": (each_line(lambda line: docker(line[:40]) + "\n" + docker(line[40:] + "\n")), TIME_NS),
    "timestamps": (each_line(lambda line: f"2026-03-04T07:06:07.123456789+02:00 {line}"), TIME_NS),
    "compose": ("Attaching to web-1\n" + each_line(lambda line: f"web-1  | {line}\ndb-1   | ready"), None),
    "kubectl": (each_line(lambda line: f"[pod/web-x/app] {TIME} {line}"), TIME_NS),
    "journal": ("-- Boot 1 --\n" + each_line(lambda line: f"Mär  4 05:06:07 box java[7]: {line}"), None),
    "journal iso": (
        each_line(lambda line: f"2026-03-04T05:06:07+0000 box java[7]: {line}"),
        1772600767 * 10**9,
    ),
    "journal full": (each_line(lambda line: f"Wed 2026-03-04 05:06:07 IST box java[7]: {line}"), None),
    "journal monotonic": (each_line(lambda line: f"[  123.456789] box java[7]: {line}"), None),
    "journal unix": (each_line(lambda line: f"1772600767.123456 box java[7]: {line}"), None),
    "journal json": (each_line(journal), TIME_NS // 1000 * 1000),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved(tmp_path, form):
    assert durations(saved(tmp_path / "misleading.gz", SAVED[form])) == [RUN.durations_ns]


@pytest.mark.parametrize("form", WRAPPED)
def test_whatever_wraps_its_lines(tmp_path, form):
    text, time_ns = WRAPPED[form]
    [pauses], _ = read(saved(tmp_path / "log", text))
    assert [pause.duration_ns for pause in pauses] == RUN.durations_ns
    assert (pauses[0].clock, pauses[0].time) == (("wall", time_ns) if time_ns else ("uptime", 11_000_000))


def test_two_processes_in_one_journal_are_kept_apart(tmp_path):
    runs = G1Run(), G1Run()
    logs = [(run.header() + run.pauses(5)).splitlines() for run in runs]
    text = "".join(
        f"{TIME} box java[{pid}]: {line}\n"
        for pair in zip(*logs, strict=True)
        for pid, line in enumerate(pair)
    )
    assert durations(saved(tmp_path / "log", text)) == [run.durations_ns for run in runs]


def streamed(data, cuts=()):
    stream = Stream(lambda content_id, runtime, origin: PIPELINE._replace(id=content_id))
    edges = [0, *sorted(cuts), len(data)]
    batches = [
        batch
        for index in range(len(edges) - 1)
        for batch in stream.feed(data[edges[index] : edges[index + 1]])
    ]
    return [
        (batch.process.id, batch.segment, event)
        for batch in batches + stream.finish()
        for event in batch.events
    ]


TEXTS = [text.encode() for text, _ in WRAPPED.values()] + [
    SAVED["utf-16"],
    SAVED["crlf"].encode(),
    SAVED["colours"].encode(),
]


@given(st.sampled_from(TEXTS), st.lists(st.integers(0, 5000), max_size=10))
def test_any_chunking_gives_the_same_events_and_identities(data, cuts):
    assert streamed(data, cuts) == streamed(data)


@given(st.sampled_from(TEXTS), st.integers(0, 5000), st.binary(max_size=8))
def test_damage_loses_at_most_its_neighbours(data, offset, junk):
    found = streamed(data[:offset] + junk + data[offset + len(junk) :])
    assert sum(isinstance(event, GcPause) for *_, event in found) >= (18 if offset > 2 else 0)


def test_a_long_line_is_cut_the_same_however_it_arrives(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 10)
    data, piecewise = b"short\n" + b"0123456789" * 5 + b"\nend\n", lines.Lines()
    expected = "short\n0123456789\nend\n"
    assert lines.Lines().feed(data) == expected
    assert "".join(piecewise.feed(data[start : start + 7]) for start in range(0, len(data), 7)) == expected


@pytest.mark.parametrize("kept_share", [0.1, 0.5, 0.999])
def test_cut_gzip_gives_the_records_that_zlib_recovers(tmp_path, kept_share):
    run = G1Run()
    packed = gzip.compress((run.header() + run.pauses(2000)).encode())
    cut = packed[: int(len(packed) * kept_share)]
    recovered = zlib.decompressobj(31).decompress(cut).decode()
    [pauses], notes = read(saved(tmp_path / "log", cut))
    assert [pause.duration_ns for pause in pauses] == run.durations_ns[: (recovered + "\n").count("ms\n")]
    assert any(unpacking.DAMAGED in note for note in notes)


@given(
    st.sampled_from(PACKED),
    st.integers(0, 900),
    st.binary(min_size=1, max_size=4),
)
def test_damaged_compression_gives_events_or_a_clear_error(tmp_path, form, offset, junk):
    path = saved(tmp_path / "log", SAVED[form][:offset] + junk + SAVED[form][offset + len(junk) :])
    try:
        assert sum(map(len, durations(path))) < 100
    except UnreadableError as error:
        assert str(path) in str(error)


BOMBS = {
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip": lambda data: zipped({"log": data}),
    "zip of small files": lambda data: zipped({str(n): data[: len(data) // 20] for n in range(20)}),
    "tar.gz": lambda data: gzip.compress(tarred({"log": data})),
    "gzip in tar": lambda data: tarred({"log": gzip.compress(data)}),
    "tar of small gzips": lambda data: gzip.compress(
        tarred(dict.fromkeys(map(str, range(20)), gzip.compress(data[: len(data) // 20])))
    ),
}


@pytest.mark.parametrize("form", BOMBS)
def test_a_decompression_bomb_is_refused_before_it_is_read(tmp_path, monkeypatch, form):
    monkeypatch.setattr(unpacking, "EXPANSION_ALLOWED_BYTES", 16 << 20)
    bomb, said, read_bytes = BOMBS[form](f"{TIME} stdout F x".encode() + b"\n" * (40 << 20)), [], []
    with pytest.raises(UnreadableError) as refusal:
        list(read_paths([saved(tmp_path / "log", bomb)], said.append, read_bytes.append))
    assert "unpacks to more than 500 times" in f"{refusal.value} {said}"
    assert sum(read_bytes) < 9 << 20


@pytest.mark.parametrize("form", ["gzip", "zip", "tar.gz", "gzip in tar"])
def test_a_log_that_packs_like_a_bomb_but_is_small_is_read(tmp_path, form):
    assert durations(saved(tmp_path / "log", BOMBS[form](bytes(12 << 20) + LOG.encode()))) == [
        RUN.durations_ns
    ]


@pytest.mark.parametrize("start_seconds", [None, 1.7e9])
def test_a_rotated_set_is_one_process_in_time_order_whatever_its_names(tmp_path, start_seconds):
    run = G1Run(start_seconds, gap_seconds=1)
    log_lines = (run.header() + run.pauses(40)).splitlines(keepends=True)
    for index, name in enumerate(["gc.log.2.gz", "gc.log.0", "gc.log.1", "gc.log"]):
        text = "".join(log_lines[index * 32 : (index + 1) * 32]).encode()
        saved(tmp_path / name, gzip.compress(text) if name.endswith("gz") else text)
    paths = list(tmp_path.iterdir())
    random.Random(1).shuffle(paths)
    assert durations(*paths) == durations(tmp_path) == [run.durations_ns]
    archive = saved(tmp_path / "all", gzip.compress(tarred({path.name: path.read_bytes() for path in paths})))
    assert durations(archive) == [run.durations_ns]


def test_runs_that_overlap_or_begin_alike_stay_separate(tmp_path):
    runs = G1Run(gap_seconds=1), G1Run(gap_seconds=1)
    paths = [
        saved(tmp_path / f"gc.log.{n}", run.header() + run.pause(500) + run.pauses(3))
        for n, run in enumerate(runs)
    ]
    assert sorted(durations(*paths)) == [run.durations_ns for run in runs]


@pytest.mark.parametrize("name", ["gc log [1].txt", os.fsdecode(b"\xff\xfe.log"), "日志.zip", "\x1b[2Jx\ny"])
def test_any_file_name(tmp_path, name):
    done = heapwatch("events", saved(tmp_path / name, LOG), LC_ALL="C")
    assert done.stdout.count('"GcPause"') == 20
    assert done.stderr.rstrip("\n").isprintable()


@pytest.mark.parametrize("form", ["crlf", "gzip", "zip", "tar", "tar.gz"])
def test_a_pipe(form):
    data = SAVED[form].encode() if form == "crlf" else SAVED[form]
    done = subprocess.run([*HEAPWATCH, "events", "-"], input=data, capture_output=True, check=True)
    assert done.stdout.count(b'"GcPause"') == 20


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)[:-8]])
@pytest.mark.parametrize("kept_bytes", [-512, -100, 0, 1500])
def test_a_tar_archive_that_is_cut_gives_its_complete_records_and_says_so(tmp_path, pack, kept_bytes):
    other = G1Run()
    second = other.header() + other.pauses(20)
    whole = tarred({"a": LOG, "b": second})
    cut = whole[: whole.rindex(second.encode()) + kept_bytes]
    found, notes = read(saved(tmp_path / "logs", pack(cut)))
    complete = second[: max(kept_bytes, 0)].count("ms\n")
    expected = RUN.durations_ns + other.durations_ns[:complete]
    assert [pause.duration_ns for pauses in found for pause in pauses] == expected
    assert any(unpacking.DAMAGED in note for note in notes)


def test_a_link_in_a_tar_archive_is_not_followed(tmp_path):
    (tmp_path / "link").symlink_to(saved(tmp_path / "gc.log", LOG))
    with tarfile.open(tmp_path / "logs", "w") as archive:
        archive.add(tmp_path / "link")
    with pytest.raises(UnreadableError, match="holds no file of a known format"):
        read(tmp_path / "logs")


def test_a_tar_archive_within_an_archive_is_refused_and_not_half_read(tmp_path):
    with pytest.raises(UnreadableError, match="a tar archive: unpack it"):
        read(saved(tmp_path / "logs", zipped({"logs.tar": SAVED["tar"]})))


def test_what_cannot_be_read_is_named(tmp_path):
    (tmp_path / "folder").mkdir()
    good = saved(tmp_path / "good", LOG)
    for path, cause in [
        (tmp_path / "missing", "No such file"),
        (tmp_path / "folder", "holds no file of a known format"),
        (saved(tmp_path / "notes", "hello\n"), "no GC or memory records"),
        (saved(tmp_path / "cut.zip", SAVED["zip"][:100]), unpacking.DAMAGED),
    ]:
        with pytest.raises(UnreadableError, match=cause):
            read(good, path)
    with pytest.raises(UnreadableError, match="no GC or memory records"):
        read(saved(tmp_path / "empty", ""))
