"""Where Kafka is, and clients that are connected to it."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.kafka_errors import meaning_of
from heapwatch_core.kafka_network import network_client
from heapwatch_core.secrets import secret_text
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.tls import tls_context

_CONNECT_TIMEOUT_MS = 10_000


class Security(NamedTuple):
    """Named as both kafka-python and aiokafka name these options."""

    security_protocol: str
    ssl_context: ssl.SSLContext | None
    sasl_mechanism: str | None
    sasl_plain_username: str | None
    sasl_plain_password: str | None


def bootstrap_servers(settings: KafkaSettings) -> list[str]:
    if not settings.kafka:
        raise HeapwatchError("no Kafka is set: give --kafka HOST:PORT, or set HEAPWATCH_KAFKA")
    servers = [server.strip() for server in settings.kafka.split(",") if server.strip()]
    if not servers or any("/" in server or not server.rpartition(":")[2].isdigit() for server in servers):
        raise HeapwatchError("Kafka's address is not of the form HOST:PORT, or several with commas between")
    return servers


def security(settings: KafkaSettings) -> Security:
    context = None
    if settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file:
        context = tls_context(settings.kafka_ca_file, settings.kafka_cert_file, settings.kafka_key_file)
    password = secret_text(settings.kafka_password, settings.kafka_password_file)
    credentials = [settings.kafka_sasl, settings.kafka_username, password]
    if any(credentials) and not all(credentials):
        raise HeapwatchError("SASL needs all of kafka_sasl, kafka_username and kafka_password")
    protocol = ("SASL_" if password else "") + ("SSL" if context else "PLAINTEXT")
    return Security(protocol, context, settings.kafka_sasl, settings.kafka_username, password)


def explained(settings: KafkaSettings, error: BaseException, attempt: str = "") -> UnavailableError:
    """Even a refusal is waited out, since it is mended at the broker."""
    meaning = meaning_of(error) or f"failed with {error!r:.200}"
    return UnavailableError(f"{attempt and attempt + ': '}Kafka at {settings.kafka} {meaning}")


@contextmanager
def errors_explained(settings: KafkaSettings, attempt: str = "") -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise explained(settings, error, attempt) from error


def _connect(client_type: Any, settings: KafkaSettings, **options: Any) -> Any:
    with errors_explained(settings):
        return client_type(
            bootstrap_servers=bootstrap_servers(settings),
            client_id="heapwatch",
            kafka_client=network_client,
            bootstrap_timeout_ms=_CONNECT_TIMEOUT_MS,
            reconnect_backoff_max_ms=2_000,
            **security(settings)._asdict() | options,
        )


def admin_client(settings: KafkaSettings) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, settings)


def producer(settings: KafkaSettings, **options: Any) -> KafkaProducer:
    """Idempotent, so that retries keep their order, and acknowledged by every in-sync replica."""
    return _connect(
        KafkaProducer,
        settings,
        acks="all",
        enable_idempotence=True,
        allow_auto_create_topics=False,
        metrics_enabled=False,
        **options,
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
