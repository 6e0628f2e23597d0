"""Checks of a role's surroundings. They read, and change nothing."""
