"""Creates the topics that are missing, and describes those that exist."""

from collections.abc import Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import (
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
    # A topic that is deleted and made again has the same name, and another id.
    id: str
    partitions: int


def topic_shapes(settings: KafkaSettings) -> dict[str, TopicShape]:
    return {
        # Windows close by the broker's clock, which no agent can get wrong.
        settings.events_topic: TopicShape(settings.partitions, {"message.timestamp.type": "LogAppendTime"}),
        settings.windows_topic: TopicShape(settings.partitions, {}),
        settings.alerts_topic: TopicShape(1, {}),
        settings.dead_letter_topic: TopicShape(1, {}),
        settings.catalog_topic: TopicShape(1, {"cleanup.policy": "compact"}),
    }


def describe_topic(admin: KafkaAdminClient, name: str) -> TopicFacts | None:
    [topic] = admin.describe_topics([name])
    if topic["error_code"] == UnknownTopicOrPartitionError.errno:
        return None
    if topic["error_code"] == TopicAuthorizationFailedError.errno:
        raise UnavailableError(
            f"not permitted on the topic {name}: `heapwatch doctor` lists the missing rights"
        )
    if topic["error_code"]:
        raise for_code(topic["error_code"])(name)
    return TopicFacts(str(topic["topic_id"]), len(topic["partitions"]))


def ensure_topic(admin: KafkaAdminClient, name: str, shapes: Mapping[str, TopicShape]) -> TopicFacts:
    """A topic that exists is left as it is, and needs no right to create."""
    while (facts := describe_topic(admin, name)) is None:
        options = {"num_partitions": shapes[name].partitions, "configs": shapes[name].configs}
        try:
            admin.create_topics({name: options}, wait_for_metadata=True)
        except TopicAlreadyExistsError:
            admin.wait_for_topics([name])
        except (TopicAuthorizationFailedError, PolicyViolationError) as error:
            raise UnavailableError(
                f"the topic {name} is missing, and may not be created: create it"
            ) from error
    return facts
