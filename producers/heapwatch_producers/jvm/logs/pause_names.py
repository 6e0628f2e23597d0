"""What the words after "Pause" mean, for every collector."""

import re
from functools import lru_cache
from typing import NamedTuple

# Text in parentheses, which may end in a pair of its own, as "System.gc()" does.
_QUALIFIER = re.compile(r"\(((?:[^()]|\(\))+)\)")
# At debug level ZGC times the parts of a pause or phase too, each with the name of its thread.
_PART = re.compile(r"^(?:Weak )?Roots|\((?:VM Thread|[XZ][A-Z]|Runtime)")
_G1_KINDS = {"Normal", "Mixed", "Prepare Mixed", "Concurrent Start", "Concurrent End"}
_COLLECTOR_OF_PHASE = {
    "Cleanup": "G1",
    "Initial Mark": "CMS",
    "Mark Start": "ZGC",
    "Mark End": "ZGC",
    "Relocate Start": "ZGC",
}


class PauseName(NamedTuple):
    kind: str
    cause: str | None
    failure: str | None = None
    # The only collector that has such a pause.
    collector: str | None = None


def is_part(name: str) -> bool:
    return bool(_PART.search(name))


@lru_cache(maxsize=1024)
def pause_name(name: str) -> PauseName | None:
    """None for what is only a part of a pause."""
    if is_part(name):
        return None
    title = name.partition(" (")[0]
    qualifiers = _QUALIFIER.findall(name)
    if title == "Degenerated GC":
        return PauseName("young" if "Young" in qualifiers else "full", title, "degenerated", "Shenandoah")
    if title in ("Young", "Mixed", "Full") or (title == "Initial Mark" and qualifiers):
        return _collection(title, qualifiers)
    collector = "Shenandoah" if title.startswith(("Init ", "Final ")) else _COLLECTOR_OF_PHASE.get(title)
    return PauseName("phase", title, None, collector)


def _collection(title: str, qualifiers: list[str]) -> PauseName:
    failures = [words for words in qualifiers if words.startswith("Evacuation Failure")]
    causes = [words for words in qualifiers if words not in _G1_KINDS and words not in failures]
    kind = "full" if title == "Full" else "mixed" if "Mixed" in (title, *qualifiers) else "young"
    # A region that native code has pinned stays in place, but no space ran out.
    has_failed = any(words != "Evacuation Failure: Pinned" for words in failures)
    is_g1 = title in ("Mixed", "Initial Mark") or any(
        words in _G1_KINDS or words.startswith("G1 ") for words in qualifiers
    )
    return PauseName(
        kind, causes[0] if causes else None, "evacuation" if has_failed else None, "G1" if is_g1 else None
    )
