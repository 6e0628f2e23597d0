"""Tries rules on a history, for `heapwatch rules test`: in the command itself, or in a running server."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from heapwatch_alerts.replay import moments, replay
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.rules_file import parse_rules
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.errors import HeapwatchError

# A trial shares the cores of the server that raises the real alerts.
SERVER_SECONDS = 300


class Trial(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rules: dict[str, Any] = Field({}, description="The content of a rules file.")
    names: list[str] = Field([], description="The rules to try; by default all.")
    last_ns: int | None = Field(None, gt=0, description="How much of the history's end to step through.")
    step_ns: int | None = Field(None, gt=0, description="The time between evaluations.")

    def run(self, query: Query, watched: Callable[[list[int]], Iterable[int]]) -> list[dict[str, Any]]:
        """`watched` wraps the steps, to show progress or to stop."""
        rulebook = Rulebook(*parse_rules(self.rules, "the rules"))
        if unknown := set(self.names) - rulebook.rules.keys():
            raise HeapwatchError(f"there is no rule {min(unknown)!r}: `heapwatch rules check` lists them")
        times_ns = watched(moments(query, self.last_ns, self.step_ns))
        return [
            alert.as_json() for alert in replay(query, rulebook, self.names or list(rulebook.rules), times_ns)
        ]


def _until_deadline(times_ns: list[int]) -> Iterator[int]:
    deadline = time.monotonic() + SERVER_SECONDS
    for time_ns in times_ns:
        if time.monotonic() > deadline:
            raise HeapwatchError(f"stopped after {SERVER_SECONDS} s: give a longer --step, or name a --rule")
        yield time_ns


def trial_routes(query: Query) -> APIRouter:
    router, turn = APIRouter(), threading.Lock()

    @router.post("/rules/test")
    def test_rules(trial: Trial) -> dict[str, list[dict[str, Any]]]:
        """The alerts that these rules would have fired. Nothing is sent, and nothing is kept."""
        if not turn.acquire(blocking=False):
            raise HTTPException(429, "another trial is running: try again")
        try:
            return {"alerts": trial.run(query, _until_deadline)}
        except HeapwatchError as error:
            raise HTTPException(400, str(error)) from error
        finally:
            turn.release()

    return router
