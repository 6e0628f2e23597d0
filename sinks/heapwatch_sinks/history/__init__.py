"""Stored windows, in DuckDB."""
