import copy
import json
from pathlib import Path

import avro.schema
import pytest

from heapwatch_schemas import events
from heapwatch_schemas.catalog import events_in, message_schema
from heapwatch_schemas.compatibility import released_schemas
from heapwatch_schemas.generate import events_source
from tests.support.processes import heapwatch

MESSAGES = ["Envelope", "Windows", "Alert"]


def fields_in(node):
    if isinstance(node, dict):
        yield from node.get("fields", [])
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else []:
        yield from fields_in(child)


def test_the_typed_events_are_those_of_the_schemas():
    assert Path(events.__file__).read_text() == events_source()


@pytest.mark.parametrize("name", MESSAGES)
def test_every_field_is_documented(name):
    assert [field["name"] for field in fields_in(message_schema(name)) if not field.get("doc")] == []


@pytest.mark.parametrize("name", MESSAGES)
def test_the_schema_in_use_is_saved_for_later_releases_to_be_checked_against(name):
    def canonical(schema):
        return avro.schema.parse(json.dumps(schema)).canonical_form

    assert canonical(message_schema(name)) in map(canonical, released_schemas(name).values())


def test_the_schemas_are_compatible_with_every_released_one():
    checked = heapwatch("schemas", "check")
    assert checked.returncode == 0, checked.stdout
    assert checked.stdout.count("compatible") >= len(MESSAGES)


CHANGES = {
    "optional field": (
        lambda fields: fields.append({"name": "x", "type": ["null", "long"], "default": None}),
        None,
    ),
    "required field": (lambda fields: fields.append({"name": "x", "type": "long"}), "new cannot read old"),
    "removed field": (lambda fields: fields.pop(3), "old cannot read new"),
    "other type": (lambda fields: fields[5].update(type="long"), "type_mismatch"),
    "other fold": (lambda fields: fields[3].update(fold="summary"), "GcPause.duration_ns folds differently"),
    "bytes": (
        lambda fields: fields.append({"name": "x", "type": "bytes", "default": ""}),
        "cannot be folded",
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_an_incompatible_change_is_refused(case, tmp_path):
    change, complaint = CHANGES[case]
    schema = copy.deepcopy(message_schema("Envelope"))
    change(events_in(schema)["GcPause"]["fields"])
    (tmp_path / "changed.avsc").write_text(json.dumps(schema))
    checked = heapwatch("schemas", "check", tmp_path / "changed.avsc")
    assert checked.returncode == bool(complaint)
    assert (complaint or "compatible") in checked.stdout
