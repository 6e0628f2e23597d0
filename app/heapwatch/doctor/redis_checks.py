"""Whether Redis answers, and keeps what it is given."""

from collections.abc import Iterator
from typing import Any

from heapwatch.access import is_loopback
from heapwatch.doctor.verdict import Verdict
from heapwatch.settings import Settings
from heapwatch_core.redis import redis_client, redis_errors_explained

# For ZADD with GT.
_OLDEST_VERSION = [6, 2]


def check_redis(settings: Settings, *, holds_state: bool) -> Iterator[Verdict]:
    client: Any = redis_client(settings)
    with redis_errors_explained(client):
        # INFO, because managed services refuse CONFIG.
        facts = client.info()
    version = str(facts["redis_version"])
    yield Verdict("ok", f"Redis {version} answers")
    if list(map(int, version.split(".")[:2])) < _OLDEST_VERSION:
        yield Verdict("failure", "this Redis is too old: use 6.2 or later")
    if holds_state and facts.get("maxmemory_policy") != "noeviction":
        yield Verdict("failure", "Redis may evict the workers' state: set maxmemory-policy noeviction")
    if holds_state and not facts.get("aof_enabled"):
        yield Verdict("failure", "Redis forgets the workers' state when it restarts: set appendonly yes")
    if facts.get("cluster_enabled"):
        yield Verdict("failure", "Redis Cluster is not supported: use one primary")
    if facts.get("role") != "master":
        yield Verdict("failure", "this Redis is a replica: give the primary's address")
    host = client.get_connection_kwargs().get("host", "localhost")
    if not is_loopback(host) and not (settings.redis or "").startswith("rediss://"):
        yield Verdict("warning", "Redis is reached across the network in the clear: use rediss://")
