"""Whether the programs of two releases can read each other's messages."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker

from heapwatch_schemas.catalog import Schema, events_in, message_schema

# Every message schema that has been released, as NAME-VERSION.avsc. These are never edited.
RELEASED_FOLDER = Path(__file__).parent / "released"

_PLAIN_TYPES = ("boolean", "int", "long", "string")
_TYPES_BY_FOLD = {"label": _PLAIN_TYPES, "summary": ("int", "long"), "histogram": ("long",), "id": ("long",)}
_FOLD_ATTRIBUTES = ("fold", "presence_label")


def released_schemas(name: str) -> dict[str, Schema]:
    return {
        path.stem: json.loads(path.read_bytes()) for path in sorted(RELEASED_FOLDER.glob(f"{name}-*.avsc"))
    }


def incompatibilities(old: Schema, new: Schema) -> Iterator[str]:
    """Roles are upgraded in any order, so each schema must be able to read the other."""
    parsed_old, parsed_new = (avro.schema.parse(json.dumps(schema)) for schema in (old, new))
    directions = {
        "new cannot read old": (parsed_new, parsed_old),
        "old cannot read new": (parsed_old, parsed_new),
    }
    for direction, (reader, writer) in directions.items():
        checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
        result = checker.get_compatibility(reader, writer)
        if result.incompatibilities:
            kinds = sorted({kind.value for kind in result.incompatibilities})
            yield f"{direction}: {', '.join(kinds)} ({'; '.join(sorted(result.messages))})"
    if new["name"] == "Envelope":
        yield from _changed_folds(old, new)
        if fault := envelope_fault(new):
            yield fault


def _changed_folds(old: Schema, new: Schema) -> Iterator[str]:
    """Avro ignores these attributes, but a change to one splits a series in the history."""
    new_fields = {(name, f["name"]): f for name, event in events_in(new).items() for f in event["fields"]}
    for name, event in events_in(old).items():
        for field in event["fields"]:
            later = new_fields.get((name, field["name"]), field)
            if "fold" in field and any(field.get(key) != later.get(key) for key in _FOLD_ATTRIBUTES):
                yield f"{name}.{field['name']} folds differently"


def envelope_fault(schema: Schema) -> str | None:
    """Why a worker cannot fold the envelopes of this schema, which anyone may have written."""
    try:
        avro.schema.parse(json.dumps(schema))
        return next(_envelope_faults(schema), None)
    except avro.errors.AvroException, KeyError, TypeError, IndexError, StopIteration, RecursionError:
        return "it is not an Envelope"


def _field_types(record: Schema) -> dict[str, Any]:
    return {field["name"]: field["type"] for field in record["fields"]}


def _envelope_faults(schema: Schema) -> Iterator[str]:
    batch, own_batch = (
        _field_types(_field_types(envelope)["batches"]["items"])
        for envelope in (schema, message_schema("Envelope"))
    )
    if any(batch[name] != "long" for name in ("segment", "after", "through")):
        yield "a batch's stretch is not made of longs"
    process, own_process = (_field_types(fields["process"]) for fields in (batch, own_batch))
    if any(process[name] != avro_type for name, avro_type in own_process.items()):
        yield "its Process differs"
    known = {"batches", "process", "labels", *events_in(schema)}
    types = [*_field_types(schema).items(), *batch.items(), *process.items()]
    if not all(_can_fold({"type": avro_type}) for name, avro_type in types if name not in known):
        yield "it adds a field of a type that is not plain"
    yield from _event_faults(schema)


def _event_faults(schema: Schema) -> Iterator[str]:
    for event in events_in(schema).values():
        types = _field_types(event)
        if (types["position"], types["time"]) != ("long", ["null", "long"]) or not _is_clock(types["clock"]):
            yield "an event does not begin with a Stamp"
        if (
            not all(_can_fold(field) for field in event["fields"] if field["name"] != "clock")
            or "events" in types
        ):
            yield "an event has a field that cannot be folded"


def _is_clock(avro_type: Any) -> bool:
    return avro_type in ("Clock", "heapwatch.Clock") or bool(avro_type["symbols"][0] == "wall")


def _can_fold(field: Schema) -> bool:
    avro_type = field["type"]
    if isinstance(avro_type, list) and len(avro_type) == 2 and avro_type[0] == "null":
        avro_type = avro_type[1]
    allowed = _TYPES_BY_FOLD[field["fold"]] if "fold" in field else _PLAIN_TYPES
    return avro_type in allowed and isinstance(field.get("presence_label", ""), str)
