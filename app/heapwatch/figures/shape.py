"""The base of the API's types. They are dataclasses, so that `analyze` need not import pydantic."""

from typing import Any, ClassVar


class Shape:
    # Puts the string under each field into the OpenAPI document.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"use_attribute_docstrings": True}
