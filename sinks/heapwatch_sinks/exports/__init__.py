"""Figures by service, for Prometheus and OpenTelemetry."""
