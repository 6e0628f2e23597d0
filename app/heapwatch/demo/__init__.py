"""A small fleet, replayed from recordings through the real readers."""

# On every process of the demo.
DEMO_LABEL = "heapwatch.demo"
