import json
from contextlib import closing
from pathlib import Path
from typing import Any

import click
lazy import avro.errors
lazy import avro.schema

from heapwatch import flags
from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.catalog import Schema, event_schemas, message_schema
lazy from heapwatch.logs import start_logging
lazy from heapwatch.settings import load_settings
lazy from heapwatch_core.directory import Directory
lazy from heapwatch_core.kafka import admin_client, errors_explained
lazy from heapwatch_core.topics import ensure_topic, topic_shapes
lazy from heapwatch_schemas.compatibility import incompatibilities, released_schemas
lazy from heapwatch_schemas.framing import single_object_header

# Each message's schema, and the setting that names its topic.
_MESSAGES = {"Envelope": "events_topic", "Windows": "windows_topic", "Alert": "alerts_topic"}
_files = click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group("schemas")
def command() -> None:
    """List, show, check and register the Avro schemas."""


@command.command("list")
def list_schemas() -> None:
    """List the messages, with the header that begins each, and the events."""
    formatter = click.HelpFormatter()
    with formatter.section("Messages"):
        formatter.write_dl([(name, single_object_header(message_schema(name)).hex()) for name in _MESSAGES])
    with formatter.section("Events"):
        formatter.write_dl([(name, event["doc"]) for name, event in event_schemas().items()])
    click.echo(formatter.getvalue(), nl=False)


@command.command()
@click.argument("name", metavar="NAME", type=click.Choice([*_MESSAGES, *event_schemas()]))
def show(name: str) -> None:
    """Print a message's or an event's schema, whole."""
    click.echo(json.dumps(event_schemas().get(name) or message_schema(name), indent=2))


@command.command()
@_files
def check(files: tuple[Path, ...]) -> None:
    """Check that this release's schemas, or those in FILES, and all released ones can read each other."""
    problems = 0
    for schema in _schemas(files):
        for release, released in released_schemas(schema["name"]).items():
            found = list(incompatibilities(released, schema))
            problems += len(found)
            click.echo(f"{schema['name']} against {release}: {'; '.join(found) or 'compatible'}")
    if problems:
        raise HeapwatchError("incompatible: add fields with defaults, and keep those that exist as they are")


@command.command()
@_files
@flags.kafka
@flags.config
@click.pass_context
def register(context: click.Context, /, files: tuple[Path, ...], **given: Any) -> None:
    """Check the schemas, then put them in the registry or, with none set, on the catalog topic."""
    settings = load_settings(given)
    start_logging("schemas", settings)
    context.invoke(check, files=files)
    with errors_explained(settings):
        if not settings.registry_url:
            with closing(admin_client(settings)) as admin:
                ensure_topic(admin, settings.catalog_topic, topic_shapes(settings))
        directory = Directory(settings)
        for schema in _schemas(files):
            topic = getattr(settings, _MESSAGES[schema["name"]])
            header = directory.announce_schema(schema, topic)
            click.echo(f"{schema['name']} on {topic}: header {header.hex()}")


def _schemas(files: tuple[Path, ...]) -> list[Schema]:
    return [_read(path) for path in files] or [message_schema(name) for name in _MESSAGES]


def _read(path: Path) -> Schema:
    try:
        schema: Schema = json.loads(path.read_bytes())
        avro.schema.parse(json.dumps(schema))
    except (OSError, ValueError, RecursionError, avro.errors.AvroException) as error:
        raise HeapwatchError(f"{path} is not an Avro schema: {str(error).splitlines()[0][:200]}") from error
    if not isinstance(schema, dict) or schema.get("name") not in _MESSAGES:
        raise HeapwatchError(f"{path} is not the schema of a message: {', '.join(_MESSAGES)}")
    return schema
