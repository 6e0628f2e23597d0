"""Every metric that heapwatch keeps about itself."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"heapwatch_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"heapwatch_{name}", meaning, labels, registry=REGISTRY)


TASK_ERRORS = _counter("task_errors", "Runs of a recurring task that failed.", "task")
DROPPED = _counter("dropped", "Records, events or messages that this role lost or refused.", "reason")

EVENTS_READ = _counter("events_read", "Events read from this host's sources.")
SOURCE_LAG_BYTES = _gauge("source_lag_bytes", "Bytes written to followed files and not read yet.")
SPOOL_BYTES = _gauge("spool_bytes", "Bytes in the spool that Kafka has not acknowledged.")
MESSAGES_PUBLISHED = _counter("messages_published", "Messages that Kafka acknowledged.", "topic")

EVENTS_FOLDED = _counter("events_folded", "Events that joined a window.")
DUPLICATES = _counter("duplicate_events", "Events that were passed over because they were counted before.")
LAG_MESSAGES = _gauge("lag_messages", "Messages on a partition that are not read yet.", "topic", "partition")
LAG_SECONDS = _gauge("lag_seconds", "How long the oldest unread input of this role has waited.")

ROWS_STORED = _counter("rows_stored", "Window rows written to the history.")
DELIVERIES = _counter("deliveries", "Requests to a sink or notifier, by outcome.", "target", "outcome")
