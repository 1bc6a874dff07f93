"""The shape of a value that a model writes: a Python type or a JSON Schema."""

import json
import re
from collections.abc import Mapping
from typing import Any

import jsonschema
import pydantic
import pydantic_core
import referencing
import referencing.exceptions

from .errors import ConfigError, describe_invalid, first_line

FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class Schema:
    def __init__(self, shape: Any) -> None:
        self.is_typed = not isinstance(shape, Mapping)
        try:
            if self.is_typed:
                self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(shape)
                self.json = self._adapter.json_schema()
            else:
                self.json = dict(shape)
                kind = jsonschema.validators.validator_for(self.json)
                kind.check_schema(self.json)
                # An empty registry, so that a $ref is never fetched.
                self._validator = kind(self.json, registry=referencing.Registry())
        except (pydantic.PydanticUserError, jsonschema.SchemaError) as error:
            raise ConfigError(f"This is no usable type or schema: {first_line(error)}") from None

    def parse(self, text: str) -> Any:
        """Raises ValueError, with a message from which a model can correct itself."""
        if self.is_typed:
            try:
                return self._adapter.validate_json(text)
            except pydantic.ValidationError as error:
                raise ValueError(describe_invalid(error)) from None
        value = pydantic_core.from_json(text, allow_inf_nan=False)
        try:
            problems = [f"{e.json_path}: {e.message}" for e in self._validator.iter_errors(value)]
        except referencing.exceptions.Unresolvable as error:
            problems = [f"the schema refers to {error.ref}, which is not in it"]
        if problems:
            raise ValueError("; ".join(problems[:5]))
        return value


class OutputSchema(Schema):
    """For an answer. Providers take only an object, so anything else is asked for inside one."""

    @property
    def requested(self) -> dict[str, Any]:
        if self.json.get("type") == "object":
            return self.json
        shared = {key: value for key, value in self.json.items() if key in ("$defs", "definitions")}
        inner = {key: value for key, value in self.json.items() if key not in shared}
        return {"type": "object", "properties": {"value": inner}, "required": ["value"], **shared}

    @property
    def instructions(self) -> str:
        return f"Answer with only a JSON object of this schema: {json.dumps(self.requested)}"

    def parse(self, text: str) -> Any:
        fenced = None if text.lstrip().startswith(("{", "[")) else FENCED.search(text)
        text = fenced[1] if fenced else text
        if self.json.get("type") != "object":
            match pydantic_core.from_json(text):
                case {"value": inner}:
                    text = json.dumps(inner)
        return super().parse(text)
