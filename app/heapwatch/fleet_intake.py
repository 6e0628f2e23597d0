"""Takes the windows topic into the history, storing each partition's place with its rows."""

from heapwatch.settings import Settings
from heapwatch_core.kafka import errors_explained
from heapwatch_sinks.history.store import History
from heapwatch_streams.window_reader import WindowReader


class FleetIntake:
    def __init__(self, settings: Settings, history: History) -> None:
        self._settings, self._history = settings, history
        self._reader: WindowReader | None = None

    def pull(self, now_ns: int) -> None:
        reader, self._reader = self._reader, None
        reader = reader or WindowReader(self._settings, self._history.progress("windows topic"))
        try:
            with errors_explained(self._settings):
                parts, places = reader.read(now_ns)
            if places:
                self._history.store(parts, {"windows topic": places})
        except BaseException:
            # The reader is now ahead of the history, so the next one starts from what was stored.
            reader.close()
            raise
        self._reader = reader
