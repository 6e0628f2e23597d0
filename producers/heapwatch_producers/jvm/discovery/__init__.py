"""Finds the JVMs that run on this host, and the channels that each one offers."""
