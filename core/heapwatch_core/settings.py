"""Settings for the connections that several roles share."""

from pydantic import BaseModel, Field


class KafkaSettings(BaseModel):
    kafka: str | None = Field(None, description="Kafka's bootstrap servers: HOST:PORT, comma-separated.")
    events_topic: str = Field("heapwatch.events", description="What agents publish.")
    windows_topic: str = Field("heapwatch.windows", description="What workers publish.")
    dead_letter_topic: str = Field("heapwatch.dead-letters", description="Bad messages, with the reason.")
    catalog_topic: str = Field("heapwatch.catalog", description="Schemas in use, and the routing count.")
    group: str = Field("heapwatch-workers", description="The workers' consumer group.")
    partitions: int = Field(6, ge=1, description="Partitions of the events and windows topics, if created.")


class RedisSettings(BaseModel):
    redis: str | None = Field(None, description="Redis, as redis://HOST:PORT/DB.")
    redis_prefix: str = Field("heapwatch", description="What every Redis key begins with.")
