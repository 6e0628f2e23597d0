"""Runs every check that applies."""

import os
from collections.abc import Iterator, Sequence

from heapwatch.access import is_loopback
from heapwatch.doctor.kafka_checks import check_kafka
from heapwatch.doctor.redis_checks import check_redis
from heapwatch.doctor.verdict import Verdict
from heapwatch.listening import listen_address
from heapwatch.settings import Settings
from heapwatch_core.directory import registry_of
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.secrets import secret_text

_SHORTEST_TOKEN = 16


def checkup(settings: Settings, roles: Sequence[str]) -> Iterator[Verdict]:
    """With no roles given, it checks for all of them, or for one machine if no Kafka is set."""
    fleet_roles = roles or (["agent", "worker", "server"] if settings.kafka else [])
    checks = [_check_listening(settings), _check_secret_files(settings)]
    if list(fleet_roles) != ["worker"]:
        checks.append(_check_data_folder(settings))
    if fleet_roles:
        checks.append(check_kafka(settings, fleet_roles))
    if "worker" in fleet_roles or (settings.redis and list(fleet_roles) != ["agent"]):
        checks.append(check_redis(settings, holds_state="worker" in fleet_roles))
    if settings.registry_url:
        checks.append(_check_registry(settings))
    for check in checks:
        try:
            yield from check
        except HeapwatchError as error:
            yield Verdict("failure", str(error))


def _check_listening(settings: Settings) -> Iterator[Verdict]:
    host, _ = listen_address("server", settings)
    token = secret_text(settings.token, settings.token_file)
    if is_loopback(host):
        yield Verdict("ok", "listens on loopback only")
    elif not token:
        yield Verdict("failure", f"listening on {host} needs a token: set token or token_file")
    elif len(token) < _SHORTEST_TOKEN:
        yield Verdict("warning", f"the token is easy to guess: use {_SHORTEST_TOKEN} characters or more")
    else:
        yield Verdict("ok", f"listens on {host}, behind a token")


def _check_secret_files(settings: Settings) -> Iterator[Verdict]:
    for name, path in settings:
        is_secret = name.endswith(("password_file", "token_file", "key_file", "cookie_file"))
        if is_secret and path and path.exists() and path.stat().st_mode & 0o004:
            yield Verdict("warning", f"every user can read {path}: run chmod o-r on it")


def _check_data_folder(settings: Settings) -> Iterator[Verdict]:
    folder = settings.data_dir.absolute()
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
        yield Verdict("ok", f"{folder} can be written")
    else:
        yield Verdict("failure", f"cannot write to {folder}: change its owner, or set --data-dir")


def _check_registry(settings: Settings) -> Iterator[Verdict]:
    with registry_of(settings) as registry:
        registry.check()
    yield Verdict("ok", "the schema registry answers")
