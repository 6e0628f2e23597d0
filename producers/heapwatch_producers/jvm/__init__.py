"""HotSpot and the JVMs built on it."""
