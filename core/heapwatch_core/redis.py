"""A client for the Redis that the settings name."""

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from heapwatch_core.errors import HeapwatchError
from heapwatch_core.settings import RedisSettings


def redis_client(settings: RedisSettings) -> Redis:
    """It connects on first use, and never repeats a command: the first try may have taken effect."""
    if not settings.redis:
        raise HeapwatchError("no Redis is set: give --redis redis://HOST:PORT, or set HEAPWATCH_REDIS")
    url = settings.redis if "://" in settings.redis else f"redis://{settings.redis}"
    return Redis.from_url(url, socket_timeout=30, socket_connect_timeout=5, retry=Retry(NoBackoff(), 0))
