"""The one kind of error that reaches a user as a line of text, without a traceback."""


class HeapwatchError(Exception):
    """Its message is one line that gives the cause and, where there is one, the fix."""


class UnavailableError(HeapwatchError):
    """A service does not answer. Trying again later may work."""
