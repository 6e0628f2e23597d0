"""How a command reaches the history: in its file, or through the `up` or `server` that has it open."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import Any

lazy import httpx

from heapwatch.listening import http_url, listen_address
from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.file_modes import file_mode
from heapwatch_core.secrets import secret_text
lazy from heapwatch_sinks.history.database import HistoryInUseError
lazy from heapwatch_sinks.history.store import History

HISTORY_FILE = "history.duckdb"
_ADDRESS_FILE = "address"


def record_address(settings: Settings, url: str) -> None:
    """Lets commands that are given the same data folder find its server."""
    (settings.data_dir / _ADDRESS_FILE).write_text(url, encoding="utf-8")


def from_history[Answer](
    settings: Settings, read: Callable[[History], Answer], ask_server: Callable[[], Answer]
) -> Answer:
    path = settings.data_dir / HISTORY_FILE
    if not file_mode(path):
        try:
            return ask_server()
        except UnavailableError as error:
            raise HeapwatchError(f"there is no history in {settings.data_dir}, and {error}") from error
    try:
        history = History(path, settings.history_memory_mb, read_only=True)
    except HistoryInUseError:
        return ask_server()
    with closing(history):
        return read(history)


def post(settings: Settings, path: str, body: dict[str, Any], timeout_seconds: float) -> bytes:
    """The answer's body. Raises UnavailableError if no server answers, and HeapwatchError if it refuses."""
    url, token = _server_url(settings), secret_text(settings.token, settings.token_file)
    try:
        response = httpx.post(
            url + path,
            # As ASCII, since an argument that is not UTF-8 must reach the server's own check.
            content=json.dumps(body),
            headers={"content-type": "application/json"},
            auth=("heapwatch", token) if token else None,
            timeout=timeout_seconds,
            trust_env=False,
        )
    except httpx.TransportError as error:
        raise UnavailableError(
            f"no heapwatch answers at {url} ({error}): start `heapwatch up`, or name a server with --listen"
        ) from error
    if response.is_success:
        return response.content
    is_ours = response.headers.get("content-type") == "application/json"
    reason = response.json().get("detail") if is_ours else f"{response.status_code} {response.text[:200]}"
    raise HeapwatchError(" ".join(str(reason).split()))


def _server_url(settings: Settings) -> str:
    recorded = settings.data_dir / _ADDRESS_FILE
    if not settings.listen and file_mode(recorded):
        return recorded.read_text(encoding="utf-8")
    return http_url(*listen_address("server", settings))
