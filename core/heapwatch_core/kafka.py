"""Where Kafka is, and clients that are connected to it."""

from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.settings import KafkaSettings

_Client = TypeVar("_Client")
_CONNECT_TIMEOUT_MS = 10_000


def bootstrap_servers(settings: KafkaSettings) -> list[str]:
    if not settings.kafka:
        raise HeapwatchError("no Kafka is set: give --kafka HOST:PORT, or set HEAPWATCH_KAFKA")
    return [server.strip() for server in settings.kafka.split(",")]


def _connect(client_type: type[_Client], settings: KafkaSettings, **options: Any) -> _Client:
    try:
        return client_type(
            bootstrap_servers=bootstrap_servers(settings),
            client_id="heapwatch",
            bootstrap_timeout_ms=_CONNECT_TIMEOUT_MS,
            reconnect_backoff_max_ms=2_000,
            **options,
        )  # type: ignore[call-arg]
    except KafkaError as error:
        raise UnavailableError(
            f"cannot reach Kafka at {settings.kafka}: check the address ({error})"
        ) from error


def admin_client(settings: KafkaSettings) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, settings)


def producer(settings: KafkaSettings) -> KafkaProducer:
    """Idempotent, so that retries keep their order, and acknowledged by every in-sync replica."""
    return _connect(
        KafkaProducer,
        settings,
        acks="all",
        enable_idempotence=True,
        allow_auto_create_topics=False,
        metrics_enabled=False,
    )


def consumer(settings: KafkaSettings, **options: Any) -> KafkaConsumer:
    """In no group: the caller assigns partitions, and an offset that is out of range raises."""
    return _connect(
        KafkaConsumer,
        settings,
        enable_auto_commit=False,
        auto_offset_reset="none",
        allow_auto_create_topics=False,
        metrics_enabled=False,
        **options,
    )
