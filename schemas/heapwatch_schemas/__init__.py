"""Avro schemas, the typed events made from them, and their framing on the wire."""
