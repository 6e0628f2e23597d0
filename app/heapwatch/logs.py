"""The roles' log: JSON Lines on standard error, or text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from heapwatch.printable import printable
from heapwatch.settings import Settings

_OWN_PACKAGES = ("", "_alerts", "_core", "_producers", "_sinks", "_streams")
# They log every retry during an outage, which our own log reports once.
_TALKATIVE_LIBRARIES = ("aiokafka", "faust", "kafka", "mode")


class _JsonFormatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "role": self._role,
                "logger": record.name,
                "message": record.getMessage(),
            }
            | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {})
        )


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return (
            f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {printable(record.message)}"
        )


def start_logging(role: str, settings: Settings) -> None:
    handler = logging.StreamHandler()
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler.setFormatter(_TextFormatter() if as_text else _JsonFormatter(role))
    # Libraries never log below this, as some print their settings and URLs, secrets and all.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    for package in _OWN_PACKAGES:
        logging.getLogger(f"heapwatch{package}").setLevel(settings.log_level.upper())
    for library in _TALKATIVE_LIBRARIES:
        logging.getLogger(library).setLevel("WARNING" if settings.log_level == "debug" else "CRITICAL")
