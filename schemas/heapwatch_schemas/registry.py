"""A client for the REST API of a Confluent-compatible schema registry."""

import json
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from heapwatch_schemas.catalog import Schema

# Ids are signed on the registry's side, where a greater one is a malformed request.
_GREATEST_ID = 2**31 - 1
_NO_REGISTRY = "no schema registry answers at registry_url"
_FIXES = {
    401: "check registry_username and registry_password",
    403: "grant the user this subject, or run `heapwatch schemas register` as one who has it",
    409: "run `heapwatch schemas check`, and see that the subject holds only heapwatch's schemas",
}
# These refuse the schema itself. Any other fault may be mended at the far end.
_SCHEMA_REFUSED = {400, 409, 413, 422}


class RegistryError(Exception):
    def __init__(self, message: str, *, temporary: bool) -> None:
        super().__init__(message)
        self.temporary = temporary


class Registry:
    """Every method blocks, and raises RegistryError."""

    def __init__(self, url: str, credentials: tuple[str, str] | None, tls: ssl.SSLContext) -> None:
        self._url, self._credentials, self._tls = url.rstrip("/"), credentials, tls

    def register(self, topic: str, schema: Schema) -> int:
        """The schema's id under the topic's value subject. If it is there, no right to write is needed."""
        subject = f"/subjects/{quote(topic, safe='')}-value"
        body = {"schema": json.dumps(schema)}
        found = self._call("POST", subject, body) or self._call("POST", f"{subject}/versions", body)
        if not found:
            raise RegistryError(_NO_REGISTRY, temporary=True)
        return int(found["id"])

    def schema(self, schema_id: int) -> str | None:
        found = self._call("GET", f"/schemas/ids/{schema_id}") if schema_id <= _GREATEST_ID else None
        return str(found["schema"]) if found else None

    def check(self) -> None:
        self._call("GET", "/subjects")

    def _call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        """None where the registry says that there is no such thing."""
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        try:
            with httpx.Client(
                headers=headers, auth=self._credentials, verify=self._tls, timeout=15
            ) as client:
                response = client.request(method, self._url + path, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RegistryError(
                f"cannot reach the schema registry: check registry_url ({error})", temporary=True
            ) from error
        if response.is_success or response.status_code == httpx.codes.NOT_FOUND:
            return _found_in(response)
        fix = _FIXES.get(response.status_code) or " ".join(response.text[:300].split())
        raise RegistryError(
            f"the schema registry answered {response.status_code}: {fix}",
            temporary=response.status_code not in _SCHEMA_REFUSED,
        )


def _found_in(response: httpx.Response) -> Any:
    """A proxy's 404 must not pass for the registry's, or good messages would become dead letters."""
    with suppress(ValueError, LookupError, TypeError):
        if response.is_success:
            return response.json()
        if response.json()["error_code"] // 100 == httpx.codes.NOT_FOUND:
            return None
    raise RegistryError(_NO_REGISTRY, temporary=True)
