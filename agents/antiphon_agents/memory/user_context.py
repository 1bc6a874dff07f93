"""What a thread knows about its user.

Plain English phrases are picked up for free. An agent that names a `context` model also has that
read each turn, in the background.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pydantic

from ..messages import LANGUAGE, Message
from ..thread import Thread
from .window import turn_at_or_before

if TYPE_CHECKING:
    from ..agent import Agent

MOST_PREFERENCES = 20
READ_CHARACTERS = 2000
TOPIC_WORDS = 6

NAME = re.compile(
    r"\b(?i:my name is|my name's) (?!not\b)([^\W\d_][\w'-]{0,30}(?: [A-Z][\w'-]{1,30}){0,2})"
    r"|\b(?i:call me) ([A-Z][\w'-]{1,30})[.!]?$"
    r"|^(?i:hi|hello|hey)\W+(?i:i'm|i am|this is) ([A-Z][\w'-]{1,30}(?: [A-Z][\w'-]{1,30})?)"
)
PREFERENCE = re.compile(
    r"\bI (?:really |much )?((?:prefer|like|love|hate|dislike|don't like|do not like) "
    r"[^.,;!?\n]{2,80})|\bmy (favou?rite [^.,;!?\n]{2,80})",
    re.IGNORECASE,
)
SMALL_WORD = re.compile(
    r"\w{1,2}|\w+'\w+|the|and|but|for|with|about|from|that|this|what|when|where|which|who|why|how"
    r"|can|could|would|should|will|are|was|were|have|has|had|does|did|you|your|our|its|not|any|some"
    r"|tell|want|need|like|know|please|thanks?|hello|hey|yes|yeah|okay|sure|bye|just|very|much|more"
    r"|there|let|get|talk|name|again|good|great",
    re.IGNORECASE,
)
MOODS = {
    "frustrated": r"frustrat|angry|annoy|furious|ridiculous|unacceptable|fed up|terrible|useless",
    "worried": r"worried|anxious|scared|afraid|nervous|panic|stressed",
    "sad": r"sad\b|upset|unhappy|disappoint|depress|heartbroken|passed away",
    "confused": r"confus|don't understand|makes no sense",
    "happy": r"happy|delighted|wonderful|fantastic|awesome|excited|thrilled",
}
NEGATED = r"(?<!not )(?<!n't )(?<!not very )(?<!never )"
INSTRUCTIONS = (
    "Update what is known about the user from their latest words. Give their own name if they have "
    "said it, their lasting preferences, and the topic in a few words. Invent nothing."
)


class Known(pydantic.BaseModel):
    name: str | None = pydantic.Field(None, max_length=100)
    preferences: list[str] = pydantic.Field([], max_length=MOST_PREFERENCES)
    last_topic: str | None = pydantic.Field(None, max_length=200)


def follow(agent: Agent, thread: Thread) -> None:
    messages, context = thread.messages, thread.context
    if not (words := latest_words(messages)):
        return
    named = NAME.search(words)
    liked = [found[1] or found[2] for found in PREFERENCE.finditer(words)]
    rest = words.replace(named[0], "") if named else words
    topic = [word for word in re.findall(r"[\w']+", rest) if not SMALL_WORD.fullmatch(word)]
    noticed = {
        "name": named and (named[1] or named[2] or named[3]),
        "preferences": [*dict.fromkeys(context.get("preferences", []) + liked)][-MOST_PREFERENCES:],
        "last_topic": " ".join(topic[:TOPIC_WORDS]),
        "mood": mood(words) or "neutral",
        "language": language(messages),
    }
    _remember(thread, noticed)
    if "context" in (agent.models or {}):
        thread.do_later("context", partial(_extract, agent, thread, words))


def latest_words(messages: Sequence[Message]) -> str:
    turn = messages[turn_at_or_before(messages, len(messages)) :]
    return " ".join(m.text for m in turn if m.role == "user")[:READ_CHARACTERS].replace("’", "'")


def mood(words: str) -> str | None:
    found = (
        name for name, cues in MOODS.items() if re.search(rf"(?i){NEGATED}\b(?:{cues})", words)
    )
    return next(found, None)


def language(messages: Sequence[Message]) -> str | None:
    """Of the user's latest message, if it was spoken in a call that follows their language."""
    tags = next((m.tags for m in reversed(messages) if m.role == "user"), frozenset())
    return next((tag.removeprefix(LANGUAGE) for tag in tags if tag.startswith(LANGUAGE)), None)


async def _extract(agent: Agent, thread: Thread, words: str) -> None:
    from ..agent import prompt

    text = f"Known: {json.dumps(thread.context, ensure_ascii=False)}\nUser: {words}"
    known = await prompt(INSTRUCTIONS, text, output=Known, model=agent.model_for("context"))
    _remember(thread, known.model_dump())


def _remember(thread: Thread, noticed: dict[str, Any]) -> None:
    thread.notes["context"] = thread.context | {key: v for key, v in noticed.items() if v}
