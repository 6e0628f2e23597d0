"""From events to window rows: decode, de-duplicate, fold; and the worker that does so over Kafka."""
