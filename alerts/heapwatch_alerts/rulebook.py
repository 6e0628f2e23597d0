"""Which rules apply to which service, with which settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from heapwatch_alerts.model import Finding
from heapwatch_alerts.rules import BUILT_IN
from heapwatch_alerts.rules.rule import Rule
from heapwatch_alerts.scope import Scope
from heapwatch_core.toml_files import read_toml
from heapwatch_schemas.envelope import PIPELINE

# Lazy: a report with no rules file does not wait for pydantic to load.
lazy from heapwatch_alerts.rules_file import parse_rules


@dataclass(frozen=True)
class Rulebook:
    rules: Mapping[str, Rule] = field(default_factory=lambda: {rule.name: rule for rule in BUILT_IN})
    # Changed settings by service pattern, then by rule. Where several patterns match, the later one wins.
    overrides: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)

    def rule_for(self, name: str, service: str) -> Rule:
        rule = self.rules[name]
        for pattern, changes in self.overrides.items():
            if name in changes and (service == pattern or fnmatchcase(service, pattern)):
                rule = replace(rule, **changes[name])
        return rule

    def evaluate(self, name: str, scope: Scope) -> list[Finding]:
        """Runs the rule once for each set of settings that is in use."""
        return [
            replace(finding, severity=rule.severity or finding.severity)
            for rule, services in self._variants(name, scope)
            if rule.enabled
            for finding in rule.evaluate(replace(scope, services=services, runtimes=rule.runtimes))
        ]

    def _variants(self, name: str, scope: Scope) -> Iterator[tuple[Rule, Sequence[str] | None]]:
        if not any(name in changes for changes in self.overrides.values()):
            yield self.rules[name], scope.services
            return
        services = scope.services
        if services is None:
            known = scope.query("SELECT DISTINCT service FROM processes")
            services = sorted({PIPELINE.service, *(row["service"] for row in known)})
        variants: dict[str, tuple[Rule, list[str]]] = {}
        for service in services:
            rule = self.rule_for(name, service)
            variants.setdefault(repr(rule), (rule, []))[1].append(service)
        yield from variants.values()


def load_rulebook(path: Path | None) -> Rulebook:
    """The built-in rules, with what the file changes and adds. Raises HeapwatchError for a bad file."""
    if path is None:
        return Rulebook()
    return Rulebook(*parse_rules(read_toml(path), str(path)))
