"""Whether Redis answers, and keeps what it is given."""

from collections.abc import Iterator
from typing import Any

from redis import AuthenticationError, RedisError, ResponseError

from heapwatch.access import is_loopback
from heapwatch.doctor.verdict import Verdict
from heapwatch.settings import Settings
from heapwatch_core.redis import redis_client


def check_redis(settings: Settings) -> Iterator[Verdict]:
    client: Any = redis_client(settings)
    try:
        # INFO, because managed services refuse CONFIG.
        facts = client.info()
    except AuthenticationError:
        yield Verdict("failure", "Redis refuses the password: check redis_password")
        return
    except ResponseError as error:
        yield Verdict("failure", f"Redis does not permit INFO, so its settings are unknown: {error}")
        return
    except RedisError as error:
        yield Verdict("failure", f"cannot reach Redis: check the address and TLS ({error})")
        return
    yield Verdict("ok", f"Redis {facts['redis_version']} answers")
    if facts.get("maxmemory_policy") != "noeviction":
        yield Verdict("failure", "Redis may evict the workers' state: set maxmemory-policy noeviction")
    if not facts.get("aof_enabled"):
        yield Verdict("failure", "Redis forgets the workers' state when it restarts: set appendonly yes")
    if facts.get("cluster_enabled"):
        yield Verdict("failure", "Redis Cluster is not supported: use one primary")
    if facts.get("role") != "master":
        yield Verdict("failure", "this Redis is a replica: give the primary's address")
    host = client.get_connection_kwargs().get("host", "localhost")
    if not is_loopback(host) and not (settings.redis or "").startswith("rediss://"):
        yield Verdict("warning", "Redis is reached across the network in the clear: use rediss://")
