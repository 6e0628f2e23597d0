"""Users' own SQL over the history."""
