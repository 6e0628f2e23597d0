"""GC logs: unified (JDK 9 and later) and legacy (JDK 6 to 8)."""
