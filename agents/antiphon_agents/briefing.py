"""What a model is told before it answers: instructions, memory and the thread."""

from __future__ import annotations

import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .errors import InputError
from .history import model_history
from .memory import user_context
from .messages import IN_LAYER, Audio, Message
from .models.base import Model, ToolSpec
from .thread import Thread
from .transcription import transcribe

if TYPE_CHECKING:
    from .agent import Agent

FOLLOW_LANGUAGE = "Answer in the language that the user last used."
FOLLOW_MOOD = "Notice the mood in the user's words, and suit your tone to it."


@dataclass(frozen=True)
class Layer:
    """What a client adds on top of the agent's own instructions and tools."""

    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()
    tool_choice: str | ToolSpec = "auto"
    notes: tuple[Message, ...] = ()
    """System messages. They take their place among the thread's, but are not stored."""
    max_output_tokens: int | None = None
    is_aside: bool = False
    """The answer stays out of the thread, and so cannot use the agent's tools."""
    is_our_own: bool = False
    """The client is a part of the gateway, as on the phone, so every agent takes its layer."""

    def reaches(self, agent: Agent) -> bool:
        """A hand-off may lead to an agent that takes no layer."""
        return agent.client_layer or self.is_our_own

    def notes_for(self, agent: Agent) -> tuple[Message, ...]:
        return self.notes if self.reaches(agent) else ()

    def history_for(self, agent: Agent, history: Sequence[Message]) -> Sequence[Message]:
        """A response's own input may hold the client's system items."""
        return history if self.reaches(agent) else [m for m in history if IN_LAYER not in m.tags]


def language_to_answer_in(agent: Agent, history: Sequence[Message]) -> str | None:
    return user_context.language(history) if agent.language == "auto" else agent.language


async def brief(
    agent: Agent, model: Model, thread: Thread, layer: Layer, history: Sequence[Message]
) -> list[Message]:
    history, notes = layer.history_for(agent, history), layer.notes_for(agent)
    shown = agent.memory.select(history, thread, model.history_tokens)
    is_whole = not history or (len(shown) >= len(history) and shown[0] is history[0])
    shown = [await _audible_to(model, message, thread) for message in shown]
    merged = list(heapq.merge(shown, notes, key=lambda message: message.created_at))
    messages = model_history(merged, history, thread.running_tools)
    told = [instructions(agent, layer, history)]
    known = {key: value for key, value in thread.context.items() if key in ("name", "preferences")}
    if known and not is_whole:
        told.append(f"What the user has told you: {json.dumps(known, ensure_ascii=False)}")
    if text := "\n\n".join(filter(None, told)):
        messages.insert(0, Message.of("system", text))
    mood = agent.adapt_to_mood and user_context.mood(user_context.latest_words(history))
    if mood and messages[-1].role == "user":
        # Late in the prompt, so that the provider's cache of its beginning still holds.
        messages.insert(-1, Message.of("system", f"The user sounds {mood}."))
    return messages


def instructions(agent: Agent, layer: Layer, history: Sequence[Message]) -> str:
    added = layer.instructions if layer.reaches(agent) else ""
    parts = agent.instructions, *_manner(agent, history), added
    return "\n\n".join(filter(None, parts))


def _manner(agent: Agent, history: Sequence[Message]) -> list[str]:
    language = language_to_answer_in(agent, history)
    return [
        agent.personality and f"Your personality: {agent.personality}",
        f"Answer in {language_name(language)}." if language else "",
        FOLLOW_LANGUAGE if agent.language and not language else "",
        FOLLOW_MOOD if agent.adapt_to_mood else "",
        agent.output_schema.instructions if agent.output_schema else "",
    ]


def language_name(code: str) -> str:
    from babel import Locale

    return str(Locale("en").languages.get(code, code))


async def _audible_to(model: Model, message: Message, thread: Thread) -> Message:
    """Audio that a model cannot hear is transcribed, once."""
    parts = list(message.content)
    for index, part in enumerate(parts):
        if isinstance(part, Audio) and part.transcript is None and not model.can_hear(part):
            try:
                parts[index] = replace(part, transcript=await transcribe(part.source))
            except InputError:
                thread.replace(message.with_text(f"{message.text} (unreadable audio)".strip()))
                raise
            thread.replace(message := replace(message, content=tuple(parts)))
    return message
