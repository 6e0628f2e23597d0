"""Checks a rules file, and makes rules of it."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from heapwatch_alerts.rules import BUILT_IN
from heapwatch_alerts.rules.own import OwnRule
from heapwatch_alerts.rules.rule import Rule
from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.catalog import event_schemas

type Overrides = dict[str, dict[str, dict[str, Any]]]

# Ten years: longer times would overflow as nanoseconds.
_MOST_SECONDS = 3.2e8
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")


class _MistakeError(Exception):
    """Its message begins with the place in the file."""


def parse_rules(document: dict[str, Any], source: str) -> tuple[dict[str, Rule], Overrides]:
    """`document` is a TOML file's content, and `source` names it in errors."""
    try:
        return _parse(document)
    except _MistakeError as error:
        raise HeapwatchError(f"{source}: {error}") from None


def _parse(document: dict[str, Any]) -> tuple[dict[str, Rule], Overrides]:
    for section in document:
        _expect(section, ["rules", "own", "services"], "the top of the file", "section")
    rules = {rule.name: rule for rule in BUILT_IN}
    for name, values in _tables(document.get("rules", {}), "rules").items():
        _expect(name, rules, "[rules]", "built-in rule", "; your own go under [own.NAME]")
        rules[name] = _checked(type(rules[name]), {}, values, f"[rules.{name}]")
    for name, values in _tables(document.get("own", {}), "own").items():
        if name in rules or not _NAME.fullmatch(name):
            raise _MistakeError(f"[own]: {name!r} must be letters, digits and _, and no built-in rule's name")
        rules[name] = _checked(OwnRule, {"title": name}, values, f"[own.{name}]")
    overrides: Overrides = {}
    for pattern, tables in _tables(document.get("services", {}), "services").items():
        place = f"services.{pattern!r}"
        for name, values in _tables(tables, place).items():
            if name not in rules and any(isinstance(value, dict) for value in values.values()):
                raise _MistakeError(f"[{place}]: a service name with dots needs quotes")
            _expect(name, rules, f"[{place}]", "rule")
            changed = _checked(type(rules[name]), vars(rules[name]), values, f"[{place}.{name}]")
            overrides.setdefault(pattern, {})[name] = {key: getattr(changed, key) for key in values}
    return rules, overrides


def _tables(section: Any, place: str) -> dict[str, dict[str, Any]]:
    if not isinstance(section, dict) or not all(isinstance(table, dict) for table in section.values()):
        raise _MistakeError(f"[{place}] may hold only tables, each begun with a line like [{place}.NAME]")
    return section


def _expect(name: str, known: Iterable[str], place: str, kind: str, hint: str = "") -> None:
    spelt = {each.lower(): each for each in known}
    if name not in spelt.values():
        close = difflib.get_close_matches(name.lower(), spelt, n=1)
        help_text = (
            f"did you mean {spelt[close[0]]}?" if close else f"choose from {', '.join(spelt.values())}{hint}"
        )
        raise _MistakeError(f"{place}: unknown {kind} {name!r}: {help_text}")


def _checked(kind: type[Rule], base: Mapping[str, Any], values: Mapping[str, Any], place: str) -> Rule:
    for key in values:
        _expect(key, [field.name for field in fields(kind) if field.name != "title"], place, "setting")
    try:
        rule = TypeAdapter(kind).validate_python({**base, **values})
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise _MistakeError(f"{place}: {problems}") from None
    for key, value in vars(rule).items():
        if isinstance(value, int | float) and (problem := _out_of_range(key, value)):
            raise _MistakeError(f"{place}: {key} {problem}")
    if isinstance(rule, OwnRule):
        _check_own(rule, place)
    return rule


def _out_of_range(key: str, value: float) -> str | None:
    if not 0 <= value <= 2**53 or math.isnan(value):
        return "must be a number from 0 to 2^53"
    if key.endswith("_share") and value > 1:
        return "is a share from 0 to 1: write 0.9 for 90%"
    if key.endswith("_seconds") and value > _MOST_SECONDS:
        return "is in seconds, and may be at most ten years"
    return "must be at least 1" if key == "window_seconds" and value < 1 else None


def _check_own(rule: OwnRule, place: str) -> None:
    folds = {
        f"{event}.{field['name']}": field.get("fold")
        for event, schema in event_schemas().items()
        for field in [*schema["fields"], {"name": "events", "fold": schema.get("counted") and "summary"}]
    }
    _expect(
        rule.metric,
        [name for name, fold in folds.items() if fold in ("summary", "histogram")],
        place,
        "metric",
    )
    event = rule.metric.partition(".")[0]
    labels = [field["name"] for field in event_schemas()[event]["fields"] if field.get("fold") == "label"]
    for name in rule.where:
        _expect(name, labels, place, f"label of {event}")
    if rule.above is None and rule.below is None:
        raise _MistakeError(f"{place}: give a threshold, as above = NUMBER or below = NUMBER")
    if rule.statistic.startswith("p") and folds[rule.metric] != "histogram":
        raise _MistakeError(f"{place}: {rule.metric} has no percentiles: use mean, min or max")
