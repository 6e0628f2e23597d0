"""Settings for the rules and the notifiers."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, FilePath, SecretStr

from heapwatch_alerts.model import Severity
from heapwatch_core.settings import SettingsPart

_LabelName = Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")]


class AlertSettings(SettingsPart):
    rules: Path | None = Field(None, description="A TOML file that tunes the rules and adds your own.")
    external_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="The page's address, for the links in alerts."
    )
    alert_labels: dict[_LabelName, str] = Field({}, description="Fixed labels for every alert.")
    alert_process_labels: list[str] = Field(
        [], description="Process labels to copy onto alerts. Each value has an alert of its own."
    )
    notify_severity: Severity = Field("warning", description="The least severity that is sent anywhere.")

    alertmanager: list[SecretStr] = Field([], description="The URL of every Alertmanager peer.")
    alertmanager_token: SecretStr | None = Field(None, description="A bearer token for them.")
    alertmanager_token_file: Path | None = Field(None, description="A file that holds it.")
    webhook: SecretStr | None = Field(None, description="A URL to post each change of an alert to, as JSON.")
    webhook_token: SecretStr | None = Field(None, description="A bearer token for it.")
    webhook_token_file: Path | None = Field(None, description="A file that holds it.")
    notifier_ca_file: FilePath | None = Field(
        None, description="PEM certificates to trust for Alertmanager and the webhook, if not the usual ones."
    )
