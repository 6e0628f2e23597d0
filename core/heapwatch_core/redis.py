"""A client for the Redis that the settings name."""

from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from heapwatch_core.errors import HeapwatchError
from heapwatch_core.secrets import secret_text
from heapwatch_core.settings import RedisSettings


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
