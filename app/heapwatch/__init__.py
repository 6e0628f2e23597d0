"""The command line, the settings, the HTTP API and the page."""
