"""Creates the topics that are missing, and describes those that exist."""

from collections.abc import Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import (
    InvalidConfigurationError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)

from heapwatch_core.errors import UnavailableError
from heapwatch_core.settings import KafkaSettings


class TopicShape(NamedTuple):
    partitions: int
    configs: dict[str, str]


class TopicFacts(NamedTuple):
    # A topic that is deleted and made again has the same name, and from Kafka 2.8 another id.
    id: str
    partitions: int


# Of the codecs that a broker or another producer may choose, the clients read only gzip as they come.
_READABLE = {"compression.type": "uncompressed"}
# No agent can get the broker's clock wrong. Kafka 4 refuses a time of the sender's that is an hour ahead.
_FOR_AGENTS = _READABLE | {"message.timestamp.type": "LogAppendTime"}


def topic_shapes(settings: KafkaSettings) -> dict[str, TopicShape]:
    return {
        settings.events_topic: TopicShape(settings.partitions, _FOR_AGENTS),
        settings.windows_topic: TopicShape(settings.partitions, _READABLE),
        settings.alerts_topic: TopicShape(1, {}),
        settings.dead_letter_topic: TopicShape(1, {}),
        settings.catalog_topic: TopicShape(1, _FOR_AGENTS | {"cleanup.policy": "compact"}),
    }


def describe_topic(admin: KafkaAdminClient, name: str) -> TopicFacts | None:
    [topic] = admin.describe_topics([name])
    if topic["error_code"] == UnknownTopicOrPartitionError.errno:
        return None
    if topic["error_code"]:
        raise for_code(topic["error_code"])(name)
    return TopicFacts(str(topic.get("topic_id")), len(topic["partitions"]))


def ensure_topic(admin: KafkaAdminClient, name: str, shapes: Mapping[str, TopicShape]) -> TopicFacts:
    """A topic that exists is left as it is, and needs no right to create."""
    while (facts := describe_topic(admin, name)) is None:
        options = {"num_partitions": shapes[name].partitions, "configs": shapes[name].configs}
        try:
            admin.create_topics({name: options}, wait_for_metadata=True)
        except TopicAlreadyExistsError:
            admin.wait_for_topics([name])
        except (TopicAuthorizationFailedError, PolicyViolationError, InvalidConfigurationError) as error:
            raise UnavailableError(
                f"the topic {name} is missing, and may not be created: create it"
            ) from error
    return facts
