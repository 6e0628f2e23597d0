"""Opens the socket that a role serves on."""

import errno
import socket
from urllib.parse import urlsplit

from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError

DEFAULT_PORTS = {"up": 8470, "server": 8470, "agent": 8471, "worker": 8472}


def listen_address(role: str, settings: Settings) -> tuple[str, int]:
    # People paste the URL that a role printed.
    listen = (settings.listen or "").removeprefix("http://").removesuffix("/")
    try:
        address = urlsplit(f"//:{listen}" if listen.isdigit() else f"//{listen}")
        if address.path:
            raise ValueError(listen)
        # A name with an empty or overlong part would fail later, inside the resolver.
        (address.hostname or "").encode("idna")
        return address.hostname or "127.0.0.1", DEFAULT_PORTS[role] if address.port is None else address.port
    except ValueError as error:
        raise HeapwatchError(f"the address {settings.listen} is not of the form HOST:PORT") from error


def listening_socket(role: str, settings: Settings) -> socket.socket:
    host, port = listen_address(role, settings)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        # Several of these may share a machine, and nobody has asked for their status at a set address.
        if error.errno == errno.EADDRINUSE and role in ("agent", "worker") and not settings.listen:
            return socket.create_server((host, 0))
        cause = (error.strerror or "").partition(" (")[0]
        raise HeapwatchError(
            f"cannot listen on {host}:{port}: {cause}; choose another with --listen"
        ) from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return http_url(socket.gethostname() if host in ("0.0.0.0", "::") else host, port)


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
