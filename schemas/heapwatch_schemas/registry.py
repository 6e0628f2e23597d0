"""A client for the REST API of a Confluent-compatible schema registry."""

import json
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from heapwatch_schemas.catalog import Schema


class RegistryError(Exception):
    def __init__(self, message: str, *, temporary: bool) -> None:
        super().__init__(message)
        self.temporary = temporary


class Registry:
    """Every method blocks, and raises RegistryError."""

    def __init__(self, url: str, credentials: tuple[str, str] | None, ca_file: Path | None) -> None:
        self._url, self._credentials = url.rstrip("/"), credentials
        self._tls = ssl.create_default_context(cafile=ca_file)

    def register(self, topic: str, schema: Schema) -> int:
        """The schema's id under the topic's value subject. If it is there, no right to write is needed."""
        subject = f"/subjects/{quote(topic, safe='')}-value"
        body = {"schema": json.dumps(schema)}
        found = self._call("POST", subject, body) or self._call("POST", f"{subject}/versions", body)
        if not found:
            raise RegistryError("no schema registry answers at registry_url", temporary=False)
        return int(found["id"])

    def schema(self, schema_id: int) -> str | None:
        found = self._call("GET", f"/schemas/ids/{schema_id}")
        return str(found["schema"]) if found else None

    def check(self) -> None:
        if self._call("GET", "/subjects") is None:
            raise RegistryError("no schema registry answers at registry_url", temporary=False)

    def _call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        """None where the registry says that there is no such thing."""
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        try:
            response = httpx.request(
                method, self._url + path, json=body, headers=headers, auth=self._credentials, verify=self._tls
            )
            if response.status_code == httpx.codes.NOT_FOUND:
                return None
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise RegistryError(f"cannot reach the schema registry: {error}", temporary=True) from error
        raise RegistryError(
            f"the schema registry answered {response.status_code}: {' '.join(response.text[:300].split())}",
            temporary=response.is_server_error or response.status_code in (408, 429),
        )
