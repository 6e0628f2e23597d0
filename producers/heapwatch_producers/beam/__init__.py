"""Erlang and Elixir: running nodes, saved allocator terms, crash dumps and LTTng traces."""
