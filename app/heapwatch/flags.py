"""The flags that several commands share. Each is named after the setting that it overrides."""

import click

config = click.option("--config", metavar="FILE", help="A TOML file of settings.")
data_dir = click.option("--data-dir", metavar="DIR", help="Where history and state are kept.")
listen = click.option("--listen", metavar="HOST:PORT", help="The address to serve on.")
watch = click.option("--watch", metavar="GLOB", multiple=True, help="Follow these files, from their start.")
discover = click.option(
    "--discover/--no-discover", default=None, help="Find running processes (the default)."
)
kafka = click.option("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers, comma-separated.")
redis = click.option("--redis", metavar="URL", help="Redis, as redis://HOST:PORT.")
rules = click.option("--rules", metavar="FILE", help="A TOML file of alert rules.")
