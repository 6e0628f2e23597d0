"""Reads what runtimes emit, and publishes it as events. Each runtime has a folder of its own."""
