"""Follows all of a host's logs: those that are watched, discovered, dropped in, or a pod's."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from heapwatch_core import metrics
from heapwatch_core.clock import HOUR_NS, SECOND_NS
from heapwatch_producers.live.checkpoints import Checkpoints
from heapwatch_producers.live.files.chain import ROTATED_AWAY
from heapwatch_producers.live.files.followed_log import FollowedLog, Progress
from heapwatch_producers.live.files.heartbeat import Status
from heapwatch_producers.live.files.opening import Opened, Opener
from heapwatch_producers.live.files.patterns import patterns_of
from heapwatch_producers.live.files.subject import Sift
from heapwatch_producers.live.losses import Losses
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_schemas.envelope import Batch, Process

# Bounds what one round holds in memory, whatever the backlog.
_EVENTS_PER_ROUND = 2_500
_PIECES_BEHIND_PER_ROUND = 8
_SAVE_PERIOD_NS = 10 * SECOND_NS
# Patterns are expanded less often where that would take more than this share of the time.
_EXPANDING_SHARE = 0.002
_LONGEST_EXPANDING_GAP_NS = 30 * SECOND_NS


class Follower:
    def __init__(self, settings: CollectorSettings, opener: Opener, checkpoints: Checkpoints) -> None:
        self._patterns, self._opener, self._checkpoints = patterns_of(settings), opener, checkpoints
        self._logs: dict[str, FollowedLog] = {}
        self._saved: dict[str, Progress] = {}
        # The keys of the logs behind each pattern's match.
        self._matched: dict[tuple[int, str], list[str]] = {}
        # Where to find a discovered process's log after a restart, when the process may have gone.
        self._discovered: dict[str, str] = {}
        self._asked: dict[Path, tuple[Process, Sift | None, Status | None]] = {}
        self._losses = Losses(settings.host)
        self._expand_at_ns = self._expanding_ns = self._saved_ns = self._expired_ns = 0
        self.is_behind = False
        self._resume()

    def follow(self, path: Path, process: Process, sift: Sift | None, while_empty: Status | None) -> None:
        try:
            keys = self.add(self._opener.open(path, {}, must_exist=False))
        except OSError:
            self._asked[path] = process, sift, while_empty
            return
        for key in keys:
            self._logs[key].subject.belongs_to(process, sift)
            self._logs[key].subject.status_while_empty = while_empty
            self._discovered[key] = self._logs[key].subject.location

    def add(self, opened: Mapping[str, Opened]) -> list[str]:
        for key, build in opened.items():
            if key not in self._logs:
                self._logs[key] = build(self._checkpoints.load(key))
                self._saved[key] = self._logs[key].progress()
                self.is_behind = True
        return list(opened)

    def has_backlog(self, process: Process) -> bool:
        return process.id in self.still_read()

    def still_read(self) -> set[int]:
        """The processes that have a log which is not read to its end."""
        behind = [log for log in self._logs.values() if log.is_behind] if self.is_behind else []
        return {local.process.id for log in behind for local in log.subject.writers.claims}

    def prepare(self, now_ns: int) -> None:
        """Once a poll, before its rounds."""
        self._opener.refresh()
        asked, self._asked = self._asked, {}
        for path, (process, sift, while_empty) in asked.items():
            if self._opener.shared.processes.get(process.id):
                self.follow(path, process, sift, while_empty)
        if not 0 < self._expand_at_ns - now_ns <= _LONGEST_EXPANDING_GAP_NS:
            self._expand(now_ns)

    def poll(self, now_ns: int, *, only_behind: bool = False) -> Iterator[Batch]:
        """One round, in which each log has a turn unless the round fills up first."""
        waiting = [
            key
            for key, log in self._logs.items()
            if log.is_behind or not (only_behind or log.is_idle(now_ns))
        ]
        events = pieces = 0
        for key in waiting:
            log = self._logs[key]
            if events >= _EVENTS_PER_ROUND or pieces >= _PIECES_BEHIND_PER_ROUND:
                log.is_behind = True
                continue
            # To the back, so that those that miss this round come first in the next.
            self._logs[key] = self._logs.pop(key)
            for batch in log.poll(now_ns):
                events += len(batch.events)
                yield batch
            pieces += log.is_behind
        self.is_behind = any(self._logs[key].is_behind for key in waiting)
        yield from self._losses.report(None, now_ns)

    def keep_track(self, now_ns: int) -> None:
        """Takes the place of a poll while nothing can be delivered."""
        self.prepare(now_ns)
        for log in self._logs.values():
            with suppress(OSError):
                log.keep_track(now_ns)
        metrics.SOURCE_LAG_BYTES.set(sum(log.lag_bytes() for log in self._logs.values()))

    def save(self, now_ns: int, *, has_news: bool, everything: bool = False) -> None:
        """To be called only when all that was polled has been delivered."""
        is_due = everything or now_ns // _SAVE_PERIOD_NS != self._saved_ns // _SAVE_PERIOD_NS
        if not (is_due or has_news):
            return
        states: dict[str, Any] = {}
        for key, log in self._logs.items():
            progress, saved = log.progress(), self._saved[key]
            if progress.shape != saved.shape or (is_due and progress != saved):
                resume = None if log.is_finished else self._discovered.get(key)
                states[key], self._saved[key] = (
                    log.state() | {"resume": resume, "labels": log.subject.labels},
                    progress,
                )
        if is_due:
            self._saved_ns = now_ns
            metrics.SOURCE_LAG_BYTES.set(sum(log.lag_bytes() for log in self._logs.values() if log.is_behind))
            self._drop_finished()
        self._checkpoints.save(states, now_ns)
        if abs(now_ns - self._expired_ns) >= HOUR_NS:
            self._expired_ns = now_ns
            self._checkpoints.expire([*self._logs, "host"], now_ns)

    def close(self) -> None:
        for log in self._logs.values():
            log.close()
        self._opener.keep_only([])

    def _resume(self) -> None:
        for key, state in self._checkpoints.load_all("log:").items():
            if state["resume"]:
                with suppress(OSError):
                    if build := self._opener.open(
                        Path(state["resume"]), state["labels"], must_exist=False
                    ).get(key):
                        self.add({key: build})
                        self._discovered[key] = state["resume"]
                        continue
                self._losses.count(ROTATED_AWAY)
                self._checkpoints.save({key: state | {"resume": None}}, time.time_ns())

    def _expand(self, now_ns: int) -> None:
        began_ns = time.thread_time_ns()
        found = [
            (index, match) for index, pattern in enumerate(self._patterns) for match in pattern.matches()
        ]
        # One slow turn may only be Python's own collector at work.
        earlier_ns, self._expanding_ns = self._expanding_ns, time.thread_time_ns() - began_ns
        gap_ns = min(earlier_ns, self._expanding_ns) / _EXPANDING_SHARE
        self._expand_at_ns = (
            now_ns + min(int(gap_ns), _LONGEST_EXPANDING_GAP_NS) if gap_ns > 2 * SECOND_NS else 0
        )
        matched = {}
        for index, match in found:
            keys = self._matched.get((index, match))
            if not keys:
                pattern = self._patterns[index]
                with suppress(OSError):
                    labels = pattern.labels(match)
                    keys = self.add(self._opener.open(pattern.path(match), labels, must_exist=True))
                    for key in keys:
                        self._logs[key].subject.add_labels(labels)
            matched[index, match] = keys or []
        self._matched = matched

    def _drop_finished(self) -> None:
        """A finished log is kept while a pattern names it, or a process that asked for it still runs."""
        wanted = {key for keys in self._matched.values() for key in keys}
        for key, log in list(self._logs.items()):
            if log.is_finished and not log.subject.is_claimed() and not (key in wanted and log.files.names):
                log.close()
                del self._logs[key], self._saved[key]
                self._discovered.pop(key, None)
        self._matched = {
            match: keys for match, keys in self._matched.items() if all(key in self._logs for key in keys)
        }
        self._opener.keep_only(log.files for log in self._logs.values())
