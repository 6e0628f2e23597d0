"""A client for the Redis that the settings name, and what its errors mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import Redis, RedisError, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.secrets import secret_text
from heapwatch_core.settings import RedisSettings

# The first that fits. Several are kinds of ConnectionError.
_MEANINGS: dict[type[RedisError], str] = {
    exceptions.AuthenticationError: "refuses the password: check redis_password",
    exceptions.NoPermissionError: "does not permit a command or a key: widen the user's ACL",
    exceptions.OutOfMemoryError: "is full: raise its maxmemory",
    exceptions.ReadOnlyError: "is a replica: give the primary's address",
    exceptions.BusyLoadingError: "is still loading its data",
    exceptions.ConnectionError: "cannot be reached: check that it runs, its address and TLS",
    exceptions.TimeoutError: "does not answer in time: check its load and the network",
}


def redis_client(settings: RedisSettings) -> Redis:
    """It connects on first use, and never repeats a command: the first try may have taken effect."""
    if not settings.redis:
        raise HeapwatchError("no Redis is set: give --redis redis://HOST:PORT, or set HEAPWATCH_REDIS")
    url = settings.redis if "://" in settings.redis else f"redis://{settings.redis}"
    files = {
        "ssl_ca_certs": settings.redis_ca_file,
        "ssl_certfile": settings.redis_cert_file,
        "ssl_keyfile": settings.redis_key_file,
    }
    tls: dict[str, Any] = {option: str(path) for option, path in files.items() if path}
    if tls and not url.startswith("rediss://"):
        raise HeapwatchError("certificates are set for Redis, so its address must begin with rediss://")
    try:
        return Redis.from_url(
            url,
            password=secret_text(settings.redis_password, settings.redis_password_file),
            socket_timeout=30,
            socket_connect_timeout=5,
            retry=Retry(NoBackoff(), 0),
            **tls,
        )
    except ValueError:
        # The library's message can quote the address, and with it a password.
        raise HeapwatchError("the Redis address is not of the form redis://HOST:PORT/DB") from None


@contextmanager
def redis_errors_explained(client: Redis) -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        # After a failover the address leads to the new primary, but open connections stay with the old.
        client.connection_pool.disconnect()
        place = client.get_connection_kwargs()
        address = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        meaning = next((text for kind, text in _MEANINGS.items() if isinstance(error, kind)), "failed")
        # Of a failed pipeline, the library quotes the whole command before the cause.
        cause = str(error).rpartition("caused error: ")[2]
        raise UnavailableError(f"Redis at {address} {meaning} ({cause:.200})") from error
