"""Makes one pause of two that a unified log reports one inside the other.

CMS, and Serial in older JDKs such as 11, run a full collection inside the young one that found no room,
and give it the next number. CMS may also run a young collection inside its remark.
"""

from heapwatch_producers.jvm.logs.run import UNFINISHED, Run
from heapwatch_schemas.events import GcPause

_INSIDE_REMARK = "CMS Final Remark"


class Nesting:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._open_id: int | None = None
        self._inner: GcPause | None = None
        self._newest_id = -1

    def begin(self, position: int, gc_id: int, kind: str, cause: str | None) -> None:
        """At a pause's first line, which a bare `-Xlog:gc` does not have."""
        if self._open_id is not None:
            if cause == _INSIDE_REMARK or (
                kind == "full" and gc_id == self._open_id + 1 and self._may_nest()
            ):
                return
            self.finish(position)
        self._open_id = gc_id

    def end(self, pause: GcPause, gc_id: int) -> None:
        if self._may_nest():
            if self._is_inner(pause, gc_id):
                self._release(pause.position)
                self._inner = pause
                return
            pause = self._with_inner(pause, gc_id)
        self._open_id = None
        self._run.pause(pause)

    def lose(self, position: int, reason: str) -> None:
        self._open_id = None
        self._run.lose_pause(position, reason)

    def finish(self, position: int) -> None:
        if self._inner:
            self._open_id = None
            self._release(position)
        elif self._open_id is not None:
            self.lose(position, UNFINISHED)

    def _may_nest(self) -> bool:
        return self._run.collector in ("Serial", "CMS", None)

    def _is_inner(self, pause: GcPause, gc_id: int) -> bool:
        newest_id, self._newest_id = self._newest_id, max(self._newest_id, gc_id)
        if pause.kind != "full":
            return pause.cause == _INSIDE_REMARK
        if self._open_id is not None:
            return self._open_id == gc_id - 1
        # Without first lines, the young pause shows only as the number that it took.
        return gc_id == newest_id + 2 and pause.cause == "Allocation Failure"

    def _with_inner(self, pause: GcPause, gc_id: int) -> GcPause:
        inner, last = self._inner, self._run.last_pause
        if inner and inner.gc_id == gc_id + 1 and inner.kind == "full":
            self._inner = None
            return pause._replace(kind="full", failure=inner.failure or pause.failure)
        if inner and inner.kind == "young" and pause.cause == "Remark":
            self._inner = None
        self._release(pause.position)
        if pause.kind == "young" and last and last.kind == "full" and last.gc_id == gc_id + 1:
            # The log began inside this pause, and the full collection in it has been counted.
            return pause._replace(duration_ns=max(pause.duration_ns - last.duration_ns, 0))
        return pause

    def _release(self, position: int) -> None:
        """Emits an inner pause whose outer one never ended."""
        if self._inner:
            self._run.pause(self._inner._replace(position=position))
            self._inner = None
