"""Opens the socket that a role serves on."""

import socket
from urllib.parse import urlsplit

from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError

DEFAULT_PORTS = {"up": 8470, "server": 8470, "agent": 8471, "worker": 8472}


def listening_socket(role: str, settings: Settings) -> socket.socket:
    listen = settings.listen or f"127.0.0.1:{DEFAULT_PORTS[role]}"
    try:
        address = urlsplit(f"//{listen}")
        host = address.hostname or "127.0.0.1"
        port = DEFAULT_PORTS[role] if address.port is None else address.port
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, ValueError) as error:
        raise HeapwatchError(f"cannot listen on {listen}: {error}; choose another with --listen") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
