"""Whether Kafka answers, permits what the roles need, and keeps what they count on."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import (
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    UnknownTopicOrPartitionError,
)

from heapwatch.access import is_loopback
from heapwatch.doctor.verdict import Verdict
from heapwatch.settings import Settings
from heapwatch_core import kafka
from heapwatch_core.topics import topic_shapes
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES

# A dead letter is a whole message and its headers.
_LEAST_MESSAGE_LIMIT_BYTES = MAX_MESSAGE_BYTES + (64 << 10)
_BOTH = {"READ", "WRITE"}
# By role, then by the setting that names the topic. Read and Write each imply Describe.
_TOPIC_RIGHTS = {
    "agent": {"events_topic": {"WRITE"}, "catalog_topic": _BOTH},
    "worker": {
        "events_topic": {"READ"},
        "windows_topic": _BOTH,
        "dead_letter_topic": {"WRITE"},
        "catalog_topic": _BOTH,
    },
    "server": {
        "events_topic": {"DESCRIBE"},
        "windows_topic": {"READ"},
        "alerts_topic": {"WRITE"},
        "catalog_topic": _BOTH,
    },
}


def check_kafka(settings: Settings, roles: Sequence[str]) -> Iterator[Verdict]:
    with kafka.errors_explained(settings), closing(kafka.admin_client(settings)) as admin:
        yield Verdict("ok", f"Kafka answers at {settings.kafka}")
        hosts = (server.rpartition(":")[0].strip("[]") for server in kafka.bootstrap_servers(settings))
        if not kafka.security(settings).ssl_context and not all(map(is_loopback, hosts)):
            yield Verdict("warning", "events and any password cross the network in the clear: set kafka_tls")
        needs: dict[str, set[str]] = {}
        for role in roles:
            for setting, rights in _TOPIC_RIGHTS[role].items():
                needs.setdefault(getattr(settings, setting), set()).update(rights)
        topics = {topic["name"]: topic for topic in admin.describe_topics(list(needs))}
        for name, rights in needs.items():
            yield from _check_topic(admin, settings, topics[name], rights)
        events, windows = (
            topics.get(name, {}).get("partitions") for name in (settings.events_topic, settings.windows_topic)
        )
        if events and windows and len(windows) < len(events):
            yield Verdict(
                "failure", f"{settings.windows_topic} needs {len(events)} partitions, as the events have"
            )
        if "worker" in roles:
            yield _check_group(admin, settings.group)


def _check_topic(
    admin: KafkaAdminClient, settings: Settings, topic: Any, rights: set[str]
) -> Iterator[Verdict]:
    name = topic["name"]
    if topic["error_code"] == UnknownTopicOrPartitionError.errno:
        yield Verdict("warning", f"{name} does not exist: the first role that has the right will create it")
        return
    granted = set() if topic["error_code"] else set(topic.get("authorized_operations") or rights)
    if missing := rights - granted:
        yield Verdict("failure", f"not permitted on {name}: {', '.join(sorted(missing)).title()}")
        return
    yield Verdict("ok", f"{name} exists, and may be used")
    if not topic.get("topic_id"):
        yield Verdict(
            "warning", f"{name} has no id, so its recreation can go unnoticed: use Kafka 2.8 or later"
        )
    replicas = min(len(partition["replica_nodes"]) for partition in topic["partitions"])
    if replicas == 1:
        yield Verdict("warning", f"{name} has one replica, so it is lost with its broker's disk")
    if "DESCRIBE_CONFIGS" not in granted:
        yield Verdict("warning", f"the settings of {name} were not checked: that takes DescribeConfigs")
        return
    described = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")["topic"][name]
    configs = {key: entry["value"] for key, entry in described.items()}
    yield from _check_configs(name, configs, topic_shapes(settings)[name].configs, replicas)


def _check_configs(
    name: str, configs: dict[str, str], wanted: dict[str, str], replicas: int
) -> Iterator[Verdict]:
    for key, value in ({"cleanup.policy": "delete"} | wanted).items():
        if key == "compression.type" and configs.get(key, "producer") in ("producer", "gzip"):
            # heapwatch compresses nothing itself, and can read gzip.
            continue
        if configs.get(key) != value:
            yield Verdict("failure", f"{name} has {key}={configs.get(key)}: set it to {value}")
    if int(configs.get("max.message.bytes") or _LEAST_MESSAGE_LIMIT_BYTES) < _LEAST_MESSAGE_LIMIT_BYTES:
        yield Verdict(
            "failure", f"{name} refuses large messages: set max.message.bytes to 1048588, the default"
        )
    if replicas > 1 and configs.get("min.insync.replicas") == "1":
        yield Verdict("warning", f"{name} acknowledges with one replica in sync: set min.insync.replicas=2")
    if configs.get("unclean.leader.election.enable") == "true":
        yield Verdict("failure", f"{name} can lose acknowledged messages: turn unclean leader election off")


def _check_group(admin: KafkaAdminClient, group: str) -> Verdict:
    try:
        admin.list_group_offsets(group)
    except GroupAuthorizationFailedError:
        return Verdict("failure", f"not permitted on the group {group}: Read")
    except CoordinatorNotAvailableError:
        return Verdict("warning", f"the group {group} has no coordinator yet, as on a cluster that is new")
    return Verdict("ok", f"the group {group} may be used")
