"""Calls a running `up` or `server` from a command."""

from typing import TYPE_CHECKING, Any

from heapwatch.listening import listen_address
from heapwatch.settings import Settings
from heapwatch_core.errors import UnavailableError
from heapwatch_core.secrets import secret_text

if TYPE_CHECKING:
    import httpx

_ADDRESS_FILE = "address"


def record_address(settings: Settings, url: str) -> None:
    """Lets commands that are given the same data folder find its server."""
    (settings.data_dir / _ADDRESS_FILE).write_text(url, encoding="utf-8")


def server_url(settings: Settings) -> str:
    recorded = settings.data_dir / _ADDRESS_FILE
    if not settings.listen and recorded.exists():
        return recorded.read_text(encoding="utf-8")
    host, port = listen_address("server", settings)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def get(settings: Settings, path: str, **options: Any) -> "httpx.Response":
    return _request(settings, "GET", path, options)


def post(settings: Settings, path: str, **options: Any) -> "httpx.Response":
    return _request(settings, "POST", path, options)


def _request(settings: Settings, method: str, path: str, options: dict[str, Any]) -> "httpx.Response":
    """`options` are httpx's. Raises UnavailableError if no server answers; any status is the caller's."""
    import httpx

    url, token = server_url(settings), secret_text(settings.token, settings.token_file)
    options.setdefault("timeout", 60)
    try:
        credentials = ("heapwatch", token) if token else None
        return httpx.request(method, url + path, auth=credentials, trust_env=False, **options)
    except httpx.TransportError as error:
        raise UnavailableError(
            f"no heapwatch answers at {url} ({error}): start `heapwatch up`, or name a server with --listen"
        ) from error
