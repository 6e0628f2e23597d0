"""Writes `events.py` from the event schemas: `python -m heapwatch_schemas.generate`."""

import textwrap
from pathlib import Path
from typing import Any

from heapwatch_schemas.catalog import Schema, event_schemas

_PYTHON_TYPES = {"null": "None", "boolean": "bool", "int": "int", "long": "int", "string": "str"}


def _annotation(avro_type: Any) -> str:
    if isinstance(avro_type, list):
        return " | ".join(map(_annotation, reversed(avro_type)))
    return _PYTHON_TYPES[avro_type] if isinstance(avro_type, str) else str(avro_type["name"])


def _class_source(event: Schema) -> str:
    fields = event["fields"]
    last_required = max(index for index, field in enumerate(fields) if "default" not in field)
    summary = textwrap.shorten(event["doc"].split(". ")[0].rstrip(".") + ".", 100, placeholder="...")
    lines = [f"class {event['name']}(NamedTuple):", f'    """{summary}"""', ""]
    for index, field in enumerate(fields):
        default = f" = {field['default']!r}" if index > last_required else ""
        lines.append(f"    {field['name']}: {_annotation(field['type'])}{default}")
    return "\n".join(lines)


def events_source() -> str:
    events = event_schemas()
    clocks = next(iter(events.values()))["fields"][2]["type"]["symbols"]
    head = (
        '"""Typed events. Generated from `avro/events/*.avsc`, which document the fields: do not edit."""\n\n'
        "from typing import Literal, NamedTuple\n\n"
        "Clock = Literal[" + ", ".join(f'"{clock}"' for clock in clocks) + "]"
    )
    union = "Event = (\n    " + "\n    | ".join(events) + "\n)\n"
    return "\n\n\n".join([head, *map(_class_source, events.values()), union])


if __name__ == "__main__":
    Path(__file__).with_name("events.py").write_text(events_source(), encoding="utf-8")
