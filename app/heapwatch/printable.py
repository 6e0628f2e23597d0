"""Users' text, made safe for a terminal."""


def printable(text: str) -> str:
    """One line, with its line breaks, escapes and other controls spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
