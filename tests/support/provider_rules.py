"""What each provider refuses. A function yields the reasons for refusing a request's body."""

import re
from itertools import pairwise, takewhile

from .provider_streams import SIGNATURE

MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}


def _chat(body):
    messages, answered = body["messages"], 0
    for index, message in enumerate(messages):
        if message["role"] == "developer":
            yield "There is no developer role."
        if asked := [call["id"] for call in message.get("tool_calls", [])]:
            results = takewhile(lambda later: later["role"] == "tool", messages[index + 1 :])
            answered += len(asked)
            if sorted(asked) != sorted(result["tool_call_id"] for result in results):
                yield "Each call must be followed directly by its result."
    if answered != sum(message["role"] == "tool" for message in messages):
        yield "A result has no call."


def _compatible(body):
    """As strict as the strictest chat templates."""
    yield from _chat(body)
    roles = [message["role"] for message in body["messages"]]
    if "system" in roles[1:] or any(a == b != "tool" for a, b in pairwise(roles)):
        yield "Roles must alternate, after one system message."


def _groq(body):
    yield from _chat(body)
    if unknown := {key for message in body["messages"] for key in message} - MESSAGE_FIELDS:
        yield f"The property {unknown.pop()} is unsupported."
    if "gpt-oss" in body["model"] and body.get("reasoning_effort") == "none":
        yield "reasoning_effort must be low, medium or high."
    if "response_format" in body:
        yield "response_format cannot be streamed."


def _deepseek(body):
    yield from _chat(body)
    thinks = body.get("thinking") != {"type": "disabled"}
    ours = [message for message in body["messages"] if message["role"] == "assistant"]
    if thinks and body.get("tools") and any("reasoning_content" not in m for m in ours):
        yield "The reasoning_content must be passed back."
    if body.get("response_format", {}).get("type") == "json_schema":
        yield "This response_format is unavailable."


def _ollama(body):
    yield from _chat(body)
    if "tool_choice" in body:
        yield "tool_choice is unsupported."


def _openai(body):
    items = body["input"]
    asked, answered = (
        sorted(item["call_id"] for item in items if item.get("type") == kind)
        for kind in ("function_call", "function_call_output")
    )
    if asked != answered:
        yield "Each call needs one output."
    if any("name" not in tool for tool in body.get("tools", [])):
        yield "Tools are flat."
    if body.get("max_output_tokens", 16) < 16:
        yield "max_output_tokens is at least 16."
    if any(i.get("type") == "reasoning" and i.get("encrypted_content") != SIGNATURE for i in items):
        yield "Items are not stored."
    if body["model"].endswith("-sol"):
        if body.get("reasoning", {}).get("effort") == "none":
            yield "Unsupported value for reasoning.effort: none."
        if "temperature" in body:
            yield "Unsupported parameter: temperature."


def _anthropic(body):
    model, messages = body["model"], body["messages"]
    if "max_tokens" not in body:
        yield "max_tokens is required."
    if sampling := body.keys() & {"temperature", "top_p", "top_k"}:
        yield f"{sampling.pop()} is not accepted."
    if "haiku" not in model and body.get("thinking") == {"type": "disabled"}:
        yield "thinking cannot be disabled."
    if "haiku" not in model and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice cannot be forced."
    if not messages[0]["role"] == messages[-1]["role"] == "user":
        yield "The first and the last message must be the user's."
    for message, following in pairwise(messages):
        asked = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
        opening = takewhile(lambda block: block["type"] == "tool_result", following["content"])
        if sorted(asked) != sorted(block["tool_use_id"] for block in opening):
            yield "Results must open the next message."
    for block in (block for message in messages for block in message["content"]):
        if block["type"] == "text" and not block["text"].strip():
            yield "A text block is empty."
        if block["type"] == "tool_use" and not re.fullmatch(r"[\w-]+", block["id"]):
            yield "An id has a forbidden character."
        if block["type"] == "thinking" and block["signature"] != SIGNATURE:
            yield "A signature is invalid."


RULES = {
    "openai": _openai,
    "anthropic": _anthropic,
    "groq": _groq,
    "deepseek": _deepseek,
    "ollama": _ollama,
    "compatible": _compatible,
}
