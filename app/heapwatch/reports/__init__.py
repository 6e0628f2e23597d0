"""What `analyze` prints: one report, for the terminal, as JSON or as HTML."""
