"""Every model provider, on loopback, with one script."""

import json
import os
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request

from antiphon_agents.messages import new_id
from antiphon_agents.models.providers import PROVIDERS
from tests.support.provider import Provider
from tests.support.provider_streams import Says
from tests.support.servers import KEY, serving

ANSWER = "That is fine."
SIMPLEST = {"string": "tea", "integer": 1, "number": 1, "boolean": True, "null": None}


def example_of(schema, root=None):
    """A value that fits a JSON Schema."""
    root = root or schema
    match schema:
        case {"$ref": reference}:
            return example_of(root["$defs"][reference.rpartition("/")[2]], root)
        case {"enum": [first, *_]} | {"const": first}:
            return first
        case {"anyOf": [first, *_]}:
            return example_of(first, root)
        case {"type": "array"}:
            return [example_of(schema.get("items", {}), root)]
        case {"type": "object"}:
            properties = schema.get("properties", {})
            return {name: example_of(inner, root) for name, inner in properties.items()}
    return SIMPLEST[schema.get("type", "string")]


class Script:
    """It calls no tool unless a test says so."""

    def __init__(self):
        self.answers = {}
        """By words in the last message."""
        self.asked = []
        """The names of the models, as `provider:model`."""

    def call_on(self, words, name, arguments):
        self.answers[words] = Says(calls={new_id("call"): (name, arguments)})

    def answer(self, body):
        last = json.dumps((body.get("messages") or body["input"])[-1])
        if words := next((words for words in self.answers if words in last), None):
            return self.answers.pop(words)
        match body:
            case {"response_format": {"json_schema": wanted}} | {"text": {"format": wanted}}:
                return Says(json.dumps(example_of(wanted["schema"])))
        return Says(ANSWER)


class ScriptedProvider(Provider):
    def __init__(self, kind, script):
        super().__init__((), (), kind, context=32_768)
        self._script = script

    async def _answer(self, request: Request):
        body = await request.json()
        self._script.asked.append(f"{self._kind}:{body['model']}")
        self._answers = [self._script.answer(body)]
        return await super()._answer(request)


@asynccontextmanager
async def open_providers():
    """Sets the variables by which a model's name leads here. Yields the script."""
    script, app = Script(), FastAPI()
    for kind in PROVIDERS:
        app.mount(f"/{kind}", ScriptedProvider(kind, script).app)
    async with serving(app) as url:
        for kind, provider in PROVIDERS.items():
            version = "" if kind in ("anthropic", "ollama") else "/v1"
            os.environ[f"{kind.upper()}_BASE_URL"] = f"{url}/{kind}{version}"
            os.environ[provider.key_variable] = KEY
        os.environ["ANTIPHON_LLM"] = "compatible:scripted"
        os.environ["ANTIPHON_LLM_BASE_URL"] = os.environ["COMPATIBLE_BASE_URL"]
        yield script
