"""Keeps the demo's made-up fleet away from real history, real feeds and real pagers."""

import time
from pathlib import Path

from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError
from heapwatch_sinks.history.store import History

# Whatever is not named here has its default, so that a setting added later cannot let the demo out.
_KEPT_SETTINGS = ("listen", "token", "token_file", "external_url", "log_level", "log_format")


def demo_settings(settings: Settings, data_dir: Path, flags: dict[str, object]) -> Settings:
    """What is read is up to the flags alone."""
    kept = {name: getattr(settings, name) for name in _KEPT_SETTINGS}
    kept |= {name: getattr(settings, name) for name in ("watch", "drop_folder", "rules") if flags[name]}
    return Settings.model_construct(**kept, data_dir=data_dir, discover=bool(flags["discover"]))


def claim_for_demo(history: History, data_dir: Path) -> int:
    """Marks an empty history as the demo's, and gives the time at which its demo began."""
    if not history.progress("demo"):
        if history.query("FROM processes LIMIT 1"):
            raise HeapwatchError(f"{data_dir} holds real history: run the demo without --data-dir")
        history.store([], {"demo": {"began_ns": str(time.time_ns())}})
    return int(history.progress("demo")["began_ns"])


def refuse_demo_history(history: History, data_dir: Path) -> None:
    if history.progress("demo"):
        raise HeapwatchError(f"{data_dir} holds the demo's history: add --demo, or use another --data-dir")
