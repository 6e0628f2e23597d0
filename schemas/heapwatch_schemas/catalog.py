"""Assembles the `.avsc` files into whole schemas."""

import json
from functools import cache
from pathlib import Path
from typing import Any

type Schema = dict[str, Any]

_AVRO_FOLDER = Path(__file__).parent / "avro"


def _load(path: Path) -> Schema:
    schema: Schema = json.loads(path.read_bytes())
    return schema


@cache
def event_schemas() -> dict[str, Schema]:
    """Each event type by name, with the stamp's fields in front of its own."""
    stamp = _load(_AVRO_FOLDER / "Stamp.avsc")["fields"]
    events = map(_load, sorted(_AVRO_FOLDER.glob("events/*.avsc")))
    return {event["name"]: event | {"fields": stamp + event["fields"]} for event in events}


def _record(name: str) -> Schema:
    record = _load(_AVRO_FOLDER / f"{name}.avsc")
    if name == "Batch":
        record["fields"] += [
            {
                "name": event_name,
                "type": {"type": "array", "items": event},
                "default": [],
                "doc": event["doc"],
            }
            for event_name, event in event_schemas().items()
        ]
    return record


def _inline(node: Any, defined: set[str]) -> Any:
    """Spells a named type out where it is first used, and by name after that, as Avro demands."""
    if isinstance(node, list):
        return [_inline(branch, defined) for branch in node]
    if isinstance(node, str):
        return _inline(_record(node), defined) if node[0].isupper() and node not in defined else node
    if node["type"] == "array":
        return node | {"items": _inline(node["items"], defined)}
    if "name" not in node:
        return node
    if node["name"] in defined:
        return node["name"]
    defined.add(node["name"])
    if node["type"] != "record":
        return node
    return node | {"fields": [field | {"type": _inline(field["type"], defined)} for field in node["fields"]]}


@cache
def message_schema(name: str) -> Schema:
    """The self-contained schema of a top-level record, such as Envelope or Windows."""
    schema: Schema = _inline(name, set())
    return schema


def events_in(envelope: Schema) -> dict[str, Schema]:
    """The event types that any version of the envelope carries."""
    batch = next(field for field in envelope["fields"] if field["name"] == "batches")["type"]["items"]
    return {
        field["name"]: field["type"]["items"]
        for field in batch["fields"]
        if isinstance(field["type"], dict) and field["type"]["type"] == "array"
    }
