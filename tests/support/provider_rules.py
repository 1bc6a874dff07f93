"""What each provider refuses. A function yields the reasons for refusing a request's body."""

import json
import re
from itertools import pairwise, takewhile

from .provider_streams import SIGNATURE, claude_blocks

MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}
THINKING = {
    "haiku-4-5": ["disabled", "enabled"],
    "haiku": ["disabled", "adaptive"],
    "sonnet-5-5": ["between_tools", "adaptive"],
}
"""The kinds that a Claude model takes. Any other takes only adaptive."""


class Refusal(str):
    """One of a server that validates the body, and so answers with another status than 400."""

    status = 422


def _call(name, arguments):
    if not re.fullmatch(r"[\w-]{1,64}", name):
        yield "A function's name is invalid."
    try:
        if not isinstance(json.loads(arguments), dict):
            yield "A call's arguments must be an object."
    except ValueError:
        yield "A call's arguments cannot be parsed."


def _chat(body):
    messages, answered = body["messages"], 0
    for index, message in enumerate(messages):
        if message["role"] == "developer":
            yield "There is no developer role."
        for call in message.get("tool_calls", []):
            yield from _call(**call["function"])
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


def _gemini(body):
    yield from _chat(body)
    if body.get("reasoning_effort") == "none":
        yield "Thinking level MINIMAL is not supported for this model."
    for message in takewhile(lambda m: m["role"] != "user", reversed(body["messages"])):
        for call in message.get("tool_calls", [])[:1]:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signature not in (SIGNATURE, "skip_thought_signature_validator"):
                yield "Function call is missing a thought_signature in functionCall parts."


def _azure(body):
    """GPT-6 on the Chat Completions route."""
    yield from _chat(body)
    if "max_tokens" in body:
        yield "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    if body.get("tools") and body.get("reasoning_effort") != "none":
        yield "Function tools with reasoning_effort are not supported. Set it to 'none'."


def _mistral(body):
    yield from _chat(body)
    if unknown := body.keys() & {"reasoning_effort", "max_completion_tokens"}:
        yield Refusal(f"Extra inputs are not permitted: {unknown.pop()}")


def _groq(body):
    yield from _chat(body)
    if unknown := {key for message in body["messages"] for key in message} - MESSAGE_FIELDS:
        yield f"The property {unknown.pop()} is unsupported."
    if any("extra_content" in call for m in body["messages"] for call in m.get("tool_calls", [])):
        yield "The property extra_content is unsupported."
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
    for item in items:
        if item.get("type") == "function_call":
            yield from _call(item["name"], item["arguments"])
        if "phase" in item and item.get("role") != "assistant":
            yield "Only an assistant's message has a phase."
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
    yield from _claude_thinking(body)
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
        if block["type"] == "tool_use":
            yield from _call(block["name"], json.dumps(block["input"]))
        if block["type"] == "thinking" and block["signature"] != SIGNATURE:
            yield "A signature is invalid."


def _claude_thinking(body):
    thinking = body.get("thinking", {})
    taken = next((t for name, t in THINKING.items() if name in body["model"]), ["adaptive"])
    if thinking and thinking["type"] not in taken:
        yield f'"thinking.type.{thinking["type"]}" is not supported for this model.'
    if "haiku-4-5" in body["model"] and "output_config" in body:
        yield "This model does not support the effort parameter."
    if thinking.get("type") == "enabled":
        if not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
            yield "budget_tokens must be at least 1024, and less than max_tokens."
        opening = None
        for message in body["messages"]:
            kind = message["content"][0]["type"]
            if message["role"] == "assistant":
                opening = opening or kind
            elif kind != "tool_result":
                opening = None
        if opening not in (None, "thinking"):
            yield "With thinking enabled, the last assistant turn must start with a thinking block."


def _prefix(body, length):
    return json.dumps([body.get("system"), body.get("tools"), body["messages"][:length]])


def signed_answer(body, says):
    """Claude's thinking is bound to all that came before it, in the request and in the answer."""
    kinds = [block["type"] for block, _ in claude_blocks(says)]
    return {_prefix(body, len(body["messages"])): kinds}


def replay_refusals(body, signed):
    for index, message in enumerate(body.get("messages", [])):
        content = message["content"]
        kinds = [block["type"] for block in content] if isinstance(content, list) else []
        if "thinking" in kinds and signed.get(_prefix(body, index)) != kinds:
            yield "Signed blocks, and what came before them, cannot be modified."


RULES = {
    "openai": _openai,
    "anthropic": _anthropic,
    "groq": _groq,
    "deepseek": _deepseek,
    "ollama": _ollama,
    "compatible": _compatible,
    "gemini": _gemini,
    "azure": _azure,
    "mistral": _mistral,
}
