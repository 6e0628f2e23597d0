"""Settings for the connections that several roles share."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr

# Kafka's own rule for a topic's name.
TopicName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]


class SettingsPart(BaseModel):
    """A role validates all parts as one model, so a part builds a validator only if it is used alone."""

    model_config = ConfigDict(defer_build=True)


class KafkaSettings(SettingsPart):
    kafka: str | None = Field(None, description="Kafka's bootstrap servers: HOST:PORT, comma-separated.")
    kafka_tls: bool = Field(False, description="Use TLS. A CA or certificate file implies it.")
    kafka_ca_file: FilePath | None = Field(
        None, description="PEM certificates to trust, if not the system's."
    )
    kafka_cert_file: FilePath | None = Field(None, description="A PEM client certificate.")
    kafka_key_file: FilePath | None = Field(None, description="Its key, if that is not in the same file.")
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = Field(
        None, description="The SASL mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_password_file: Path | None = Field(None, description="A file that holds it.")

    events_topic: TopicName = Field("heapwatch.events", description="What agents publish.")
    windows_topic: TopicName = Field("heapwatch.windows", description="What workers publish.")
    alerts_topic: TopicName = Field("heapwatch.alerts", description="What servers publish.")
    dead_letter_topic: TopicName = Field("heapwatch.dead-letters", description="Bad messages, with why.")
    catalog_topic: TopicName = Field(
        "heapwatch.catalog", description="Schemas in use, and the routing count."
    )
    group: str = Field("heapwatch-workers", min_length=1, description="The workers' consumer group.")
    partitions: int = Field(6, ge=1, description="Partitions of the events topic, if it has to be created.")

    registry_url: str | None = Field(None, description="A schema registry. With it, Confluent's wire format.")
    registry_ca_file: FilePath | None = Field(None, description="PEM certificates to trust for the registry.")
    registry_username: str | None = Field(None, description="The user for its basic authentication.")
    registry_password: SecretStr | None = Field(None, description="That user's password.")
    registry_password_file: Path | None = Field(None, description="A file that holds it.")


class RedisSettings(SettingsPart):
    redis: str | None = Field(
        None, repr=False, description="Redis: redis://HOST:PORT/DB, or rediss:// for TLS."
    )
    redis_ca_file: FilePath | None = Field(
        None, description="PEM certificates to trust, if not the system's."
    )
    redis_cert_file: FilePath | None = Field(None, description="A PEM client certificate.")
    redis_key_file: FilePath | None = Field(None, description="Its key, if that is not in the same file.")
    redis_password: SecretStr | None = Field(None, description="Redis's password.")
    redis_password_file: Path | None = Field(None, description="A file that holds it.")
    redis_prefix: str = Field("heapwatch", description="What every Redis key begins with.")
