"""The types that a chunk declares, and values of those types."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from heapwatch_producers.jvm.jfr.encoding import read_integer, read_string

STRING = "java.lang.String"
FIXED_BYTES = {"boolean": 1, "byte": 1, "float": 4, "double": 8}
INTEGERS = frozenset({"char", "short", "int", "long"})

# Real metadata nests five deep, and the types that are read here three.
_MAX_DEPTH = 12
# The widest type that is read here has 14.
_MAX_COLUMNS = 100


class Field(NamedTuple):
    name: str
    type_id: int
    is_reference: bool
    is_array: bool


class Type(NamedTuple):
    name: str
    fields: list[Field]


class Column(NamedTuple):
    """One stored value of a type. `name` is dotted within a nested type, and `pool` is what it refers to."""

    name: str
    primitive: str
    pool: int | None


type Types = dict[int, Type]


class _Element(NamedTuple):
    name: str
    attributes: dict[str, str]
    children: list[_Element]


def read_types(body: bytes) -> Types:
    """`body` is a metadata record from its table of strings on."""
    count, offset = read_integer(body, 0)
    strings = []
    for _ in range(count):
        string, offset = read_string(body, offset)
        strings.append(string)
    root = _read_element(_integers(body[offset:]), strings, _MAX_DEPTH)
    return {
        int(declared.attributes["id"]): Type(declared.attributes["name"], _fields(declared))
        for section in root.children
        for declared in section.children
        if declared.name == "class"
    }


def _integers(data: bytes) -> Iterator[int]:
    offset = 0
    while True:
        value, offset = read_integer(data, offset)
        yield value


def _read_element(integers: Iterator[int], strings: list[str], depth: int) -> _Element:
    if not depth:
        raise ValueError("nested too deeply")
    name = strings[next(integers)]
    attributes = {strings[next(integers)]: strings[next(integers)] for _ in range(next(integers))}
    children = [_read_element(integers, strings, depth - 1) for _ in range(next(integers))]
    return _Element(name, attributes, children)


def _fields(declared: _Element) -> list[Field]:
    return [
        Field(
            field["name"],
            int(field["class"]),
            field.get("constantPool", "false") != "false",
            field.get("dimension", "0") != "0",
        )
        for kind, field, _ in declared.children
        if kind == "field"
    ]


def columns(types: Types, type_id: int) -> list[Column]:
    """A type's values in their stored order. Raises ValueError for one that holds an array."""
    found: list[Column] = []

    def add(field: Field, name: str, depth: int) -> None:
        if field.is_array or depth > _MAX_DEPTH or len(found) > _MAX_COLUMNS:
            raise ValueError("not a flat type")
        declared = types[field.type_id]
        if field.is_reference:
            found.append(Column(name, "long", field.type_id))
        elif not declared.fields:
            found.append(Column(name, declared.name, None))
        else:
            for inner in declared.fields:
                add(inner, f"{name}.{inner.name}".lstrip("."), depth + 1)

    add(Field("", type_id, is_reference=False, is_array=False), "", 0)
    return found


def read_row(layout: list[Column], data: bytes, offset: int) -> tuple[dict[str, Any], int]:
    """The strings and integers of one value, and the offset after it. Slow: for what is rare."""
    row: dict[str, Any] = {}
    for name, primitive, _ in layout:
        if primitive == STRING:
            row[name], offset = read_string(data, offset)
        elif primitive in INTEGERS:
            row[name], offset = read_integer(data, offset)
        else:
            offset += FIXED_BYTES[primitive]
    return row, offset
