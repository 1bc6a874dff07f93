"""What a model is told before it answers: instructions, memory and the thread.

System text is the operator's. Whatever comes of the user's words is given as user text.
"""

from __future__ import annotations

import heapq
import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .errors import InputError
from .history import model_history
from .memory import user_context
from .memory.window import with_recollection
from .messages import IN_LAYER, Audio, Message
from .models.base import Model, ToolSpec
from .thread import Thread
from .transcription import transcribe

if TYPE_CHECKING:
    from .agent import Agent

FOLLOW_LANGUAGE = "Answer in the language that the user last used."
FOLLOW_MOOD = "Notice the mood in the user's words, and suit your tone to it."
REMINDER = "What the user said of themselves earlier:"


@dataclass(frozen=True)
class SessionOverrides:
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


async def brief(
    agent: Agent,
    model: Model,
    thread: Thread,
    overrides: SessionOverrides,
    history: Sequence[Message],
) -> list[Message]:
    history, notes = overrides.history_for(agent, history), overrides.notes_for(agent)
    shown = agent.memory.select(history, thread, model.history_tokens)
    if len(shown) < len(history) or not all(map(operator.is_, shown, history)):
        shown = with_recollection(shown, _reminder(thread))
    shown = [await _audible_to(model, message, thread) for message in shown]
    merged = list(heapq.merge(shown, notes, key=lambda message: message.created_at))
    messages = model_history(merged, history, thread.running_tools)
    turns = (index for index in reversed(range(len(messages))) if messages[index].role == "user")
    if (hints := _hints(agent, history)) and (latest := next(turns, None)) is not None:
        # Late in the prompt, so that the provider's cache of its beginning still holds.
        messages.insert(latest, Message.of("user", f"({hints})"))
    if text := instructions(agent, overrides):
        messages.insert(0, Message.of("system", text))
    return messages


def instructions(agent: Agent, overrides: SessionOverrides) -> str:
    added = overrides.instructions if overrides.reaches(agent) else ""
    return "\n\n".join(filter(None, [agent.instructions, *_manner(agent), added]))


def _manner(agent: Agent) -> list[str]:
    pinned = agent.language != "auto" and agent.language
    return [
        agent.personality and f"Your personality: {agent.personality}",
        _answer_in(pinned) if pinned else "",
        FOLLOW_LANGUAGE if agent.language == "auto" else "",
        FOLLOW_MOOD if agent.adapt_to_mood else "",
        agent.output_schema.instructions if agent.output_schema else "",
    ]


def _reminder(thread: Thread) -> str:
    known = {key: value for key, value in thread.context.items() if key in ("name", "preferences")}
    return f"({REMINDER} {json.dumps(known, ensure_ascii=False)})" if known else ""


def _hints(agent: Agent, history: Sequence[Message]) -> str:
    """What the user's latest turn shows of their mood and their language."""
    mood = agent.adapt_to_mood and user_context.mood(user_context.latest_words(history))
    language = agent.language == "auto" and user_context.language(history)
    hints = mood and f"The user sounds {mood}.", language and _answer_in(language)
    return " ".join(hint for hint in hints if hint)


def _answer_in(language: str) -> str:
    return f"Answer in {language_name(language)}."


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
