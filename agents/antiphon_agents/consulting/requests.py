"""A user's own call for the panel. It is read from their words, so it works with any model."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile

from ..messages import Message, ToolCall, new_id
from .telling import CONSULT

CHECK, CANCEL = "check_consultation", "cancel_consultation"
NO_QUESTION = "The user is being asked for the question."
LOOK_BACK = 24
BACKGROUND_MESSAGES, BACKGROUND_CHARACTERS = 4, 300

START = r"(?:^|(?<=[.,;:!?]))\s*(?:(?:um|uh|oh|ok|okay|well|so|and|but|now|no|actually|just)\b\W*)*"
POLITE = r"(?:(?:please|(?:can|could|would|will) (?:you|we|i)|i(?:'d| would) like|i want|i need|you to|to|let's|just|maybe) )*"  # noqa: E501
PANEL = r"(?:the|your|a|that) (?:panel|symposium|experts|consultation|second opinion)"
ASK = re.compile(
    rf"{START}{POLITE}(?:(?:(?:get|give|have|ask for) (?:me |us )?)?(?:a )?(?:second|2nd) opinion"
    r"|think (?:really |very )?(?:hard|harder|carefully|deeply)"
    rf"|(?:ask|consult|check with|(?:put|take) (?:it|this|that) to) {PANEL})\b"
    r"(?:,? please)?(?: (?:on|about))?"
    r"(?: (?:this|that|it)(?: one| question)?\b(?:(?! \w)|(?= (?:wh|how\b))))?"
    r"(?:,? please| for me)?[\s,.:;!?-]*",
    re.IGNORECASE,
)
ASK_HOW = re.compile(
    rf"{START}(?:how(?:'s| is| are) (?:it|that|they|{PANEL}) (?:going|doing|coming)(?: along)?"
    rf"|(?:is there |do you have )?any (?:news|updates?|progress)(?: (?:on|from) (?:that|{PANEL}))?"
    rf"|(?:is|are|has|have) (?:they|{PANEL}) (?:done|finished|ready|answered))(?: yet)?\W*$",
    re.IGNORECASE,
)
CALL_OFF = rf"{START}{POLITE}(?:cancel|stop|call off|forget(?: about)?|never ?mind)"
CALL_OFF_PANEL = re.compile(rf"{CALL_OFF},? {PANEL}\b", re.IGNORECASE)
CALL_OFF_IT = re.compile(
    rf"(?!stop\W*$)(?:{CALL_OFF}(?: it| that)?(?:,? please)?\W*?)+$", re.IGNORECASE
)


def requested_calls(history: Sequence[Message], *, is_awaiting: bool) -> list[ToolCall]:
    """A bare "cancel that" counts only straight after the panel was the subject."""
    earlier = [m for m in history[-LOOK_BACK:] if m.text or m.tool_result]
    turn = list(takewhile(lambda message: message.role == "user", reversed(earlier)))
    earlier = earlier[: len(earlier) - len(turn)]
    said = " ".join(message.text for message in reversed(turn)).replace("’", "'").strip()
    answer = takewhile(lambda message: message.role != "user", reversed(earlier))
    results = {m.name: m.tool_result.output for m in answer if m.tool_result}
    is_dropped = CALL_OFF_IT.match(said[:200]) and results.keys() & {CONSULT, CHECK}
    if is_awaiting and (is_dropped or CALL_OFF_PANEL.search(said[-500:])):
        return [_call(CANCEL)]
    if is_awaiting and ASK_HOW.match(said[:200]):
        return [_call(CHECK)]
    if ASK.search(said) or (said and results.get(CONSULT) == NO_QUESTION and not is_dropped):
        return [_consult(said, [message for message in earlier if message.text])]
    return []


def _consult(said: str, earlier: list[Message]) -> ToolCall:
    """With no question of its own, the request is about the user's last one."""
    question = _question_in(said)
    while not question and earlier:
        message = earlier.pop()
        question = _question_in(message.text) if message.role == "user" else ""
    lines = (f"{m.role}: {m.text[:BACKGROUND_CHARACTERS]}" for m in earlier[-BACKGROUND_MESSAGES:])
    return _call(CONSULT, question=question, background="\n".join(lines))


def _question_in(said: str) -> str:
    """Fewer words than these are a greeting, or a remark such as "I doubt it"."""
    rest = ASK.sub(" ", said).strip(" ,;:")
    is_remark = rest != said and "?" not in rest and not said.endswith(rest)
    return "" if len(rest.split()) < (7 if is_remark else 3) else rest


def _call(name: str, **arguments: str) -> ToolCall:
    return ToolCall(new_id("call"), name, json.dumps(arguments, ensure_ascii=False))
