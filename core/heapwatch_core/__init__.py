"""What the roles share: connections, topics, errors, self-metrics and the window row."""
