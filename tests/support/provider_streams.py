"""One answer, as each provider would stream it. It reads 7 tokens and writes 3."""

import json
from dataclasses import dataclass, field
from functools import partial

SIGNATURE = "signed"


@dataclass
class Says:
    text: str = ""
    calls: dict = field(default_factory=dict)
    """From a call's id to its tool's name and its arguments, which as text are sent as they are."""
    thinking: str = ""
    thinks_between: bool = False
    """Claude thinks again before each call."""
    phase: str | None = None


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(says, thinking_field, usage_field=None):
    yield from (chunk(**{thinking_field: half}) for half in _halves(says.thinking))
    yield from (chunk(content=half) for half in _halves(says.text))
    for index, (call_id, (name, arguments)) in enumerate(says.calls.items()):
        yield chunk(tool_calls=[{"index": index, "id": call_id, "function": {"name": name}}])
        for half in _halves(_json(arguments)):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield chunk("stop")
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    yield {"choices": [], **({usage_field: usage} if usage_field else usage)}


def _gemini(says):
    """Whole calls with no index, of which only the first is signed."""
    yield chunk(content=says.text)
    for place, (call_id, (name, arguments)) in enumerate(says.calls.items()):
        call = {"id": call_id, "function": {"name": name, "arguments": _json(arguments)}}
        signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
        yield chunk(tool_calls=[call if place else call | signed])
    yield chunk("stop")


def _responses(says):
    if says.thinking:
        yield {"type": "response.reasoning_summary_text.delta", "delta": says.thinking}
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
        yield {"type": "response.output_item.done", "item": item}
    yield from ({"type": "response.output_text.delta", "delta": h} for h in _halves(says.text))
    if says.text:
        content = [{"type": "output_text", "text": says.text, "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
        yield {"type": "response.output_item.done", "item": item | {"phase": says.phase}}
    for call_id, (name, arguments) in says.calls.items():
        item = {"type": "function_call", "id": "fc_1", "call_id": call_id, "name": name}
        item["arguments"] = _json(arguments)
        for half in _halves(item["arguments"]):
            yield {"type": "response.function_call_arguments.delta", "delta": half}
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 7, "output_tokens": 3}
    yield {"type": "response.completed", "response": {"usage": usage}}


def _anthropic(says):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 5, "output_tokens": 1}
    yield {"type": "message_start", "message": {"usage": usage}}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(claude_blocks(says)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if says.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}}
    yield {"type": "message_stop"}


def _thinking_block(text):
    deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(text)]
    deltas.append({"type": "signature_delta", "signature": SIGNATURE})
    return {"type": "thinking", "thinking": "", "signature": ""}, deltas


def claude_blocks(says):
    if says.thinking:
        yield _thinking_block(says.thinking)
    if says.text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(says.text)]
        yield {"type": "text", "text": ""}, deltas
    for call_id, (name, arguments) in says.calls.items():
        if says.thinks_between:
            yield _thinking_block(f"Now {name}.")
        pieces = _halves(_json(arguments) if arguments else "")
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas


STREAMS = {
    "openai": _responses,
    "anthropic": _anthropic,
    "groq": partial(_chat, thinking_field="reasoning", usage_field="x_groq"),
    "deepseek": partial(_chat, thinking_field="reasoning_content"),
    "ollama": partial(_chat, thinking_field="reasoning"),
    "compatible": partial(_chat, thinking_field="reasoning_content"),
    "gemini": _gemini,
    "azure": partial(_chat, thinking_field="reasoning"),
    "mistral": partial(_chat, thinking_field="reasoning"),
}
