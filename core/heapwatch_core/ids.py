"""Process ids as text: JavaScript and many JSON tools cannot hold a 63-bit number."""


def format_process_id(process_id: int) -> str:
    return f"{process_id:016x}"


def parse_process_id(text: str) -> int:
    return int(text, 16)
