"""Sends alerts to Alertmanager, a webhook and Kafka."""
