"""Where window rows end up: the history, Redis and the metric exporters."""
