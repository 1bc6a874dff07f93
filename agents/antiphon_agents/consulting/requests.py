"""A user's own call for a consultation. It is read from their words, so any model will do."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from ..messages import Message, ToolCall, new_id
from .telling import CONSULT, RESEARCH

CHECK, CANCEL, RATE = "check_consultation", "cancel_consultation", "rate_answer"
NO_QUESTION = "The user is being asked for the question."
LOOK_BACK = 24
BACKGROUND_MESSAGES, BACKGROUND_CHARACTERS = 4, 300

FILLER = r"(?:um|uh|oh|ok|okay|well|so|and|but|now|no|actually|just)\b\W*"
START = rf"(?:^|(?<=[.,;:!?]))\s*(?>(?:{FILLER}){{0,8}})"
"""Few fillers, and none given back, or a long run of them takes hours to match."""
POLITE = r"(?:(?:please|(?:can|could|would|will) (?:you|we|i)|i(?:'d| would) like|i want|i need|you to|to|let's|just|maybe) )*"  # noqa: E501
OF_YOU = r"(?:(?:please|just|(?:can|could|would|will) you|i(?:'d| would) like you to|i (?:want|need) you to) )*"  # noqa: E501
PANEL = r"(?:the|your|a|that) (?:panel|symposium|experts|consultation|second opinion|research)"
ABOUT_IT = (
    r"(?:,? please)?(?: (?:on|about|into|for))?"
    r"(?: (?:this|that|it)(?: one| question)?\b(?:(?! \w)|(?= (?:wh|how\b))))?"
    r"(?:,? please| for me)?[\s,.:;!?-]*"
)
ASKS = {
    CONSULT: re.compile(
        rf"{START}{POLITE}(?:"
        r"(?:(?:get|give|have|ask for) (?:me |us )?)?(?:a )?(?:second|2nd) opinion"
        r"|think (?:really |very )?(?:hard|harder|carefully|deeply)"
        rf"|(?:ask|consult|check with|(?:put|take) (?:it|this|that) to) {PANEL})\b{ABOUT_IT}",
        re.IGNORECASE,
    ),
    RESEARCH: re.compile(
        rf"{START}{OF_YOU}(?:"
        r"^research(?=[,:])|research(?= (?:this|that|it|wh\w+|how|if)\b)"
        r"|do (?:some|the|your) research"
        r"|(?:check|look in) (?:the|your) (?:documents|documentation|docs|manual|handbook)"
        rf")\b{ABOUT_IT}",
        re.IGNORECASE,
    ),
}
THAT_IS = rf"{START}(?:yes\W+)?(?:i think )?(?:that|this|it|that answer|your answer)(?:'s| is| was)"
RIGHT, NOT = "(?:right|correct|true)", "(?: not|n't)"
VERDICTS = {
    verdict: re.compile(rf"{THAT_IS}{words}(?:,? thanks?(?: you)?)?\W*$", re.IGNORECASE)
    for verdict, words in {
        "partial": rf"(?: (?:only )?(?:partly|partially|half)|{NOT} (?:quite|entirely)) {RIGHT}",
        "incorrect": rf"(?: wrong| incorrect| false| out of date|{NOT} {RIGHT})",
        "correct": rf"(?: exactly| quite)? {RIGHT}",
    }.items()
}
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


def latest_turn(history: Sequence[Message]) -> tuple[str, list[Message]]:
    """What the user has just said, and the messages before it."""
    earlier = [m for m in history[-LOOK_BACK:] if m.text or m.tool_result]
    turn = list(takewhile(lambda message: message.role == "user", reversed(earlier)))
    said = " ".join(message.text for message in reversed(turn)).replace("’", "'").strip()
    return said, earlier[: len(earlier) - len(turn)]


def requested_calls(
    history: Sequence[Message], tools: Collection[str], *, is_awaiting: bool, can_rate: bool
) -> list[ToolCall]:
    """A bare "cancel that" or "that's wrong" counts only straight after a consultation came up."""
    said, earlier = latest_turn(history)
    answer = takewhile(lambda message: message.role != "user", reversed(earlier))
    results = {m.name: m.tool_result.output for m in answer if m.tool_result}
    is_dropped = CALL_OFF_IT.match(said[:200]) and results.keys() & {*ASKS, CHECK}
    if is_awaiting and (is_dropped or CALL_OFF_PANEL.search(said[-500:])):
        return [call(CANCEL)]
    if is_awaiting and ASK_HOW.match(said[:200]):
        return [call(CHECK)]
    for verdict, pattern in VERDICTS.items() if can_rate and results.keys() & ASKS.keys() else ():
        if pattern.match(said[:200]):
            return [call(RATE, verdict=verdict)]
    for name in (name for name in ASKS if name in tools):
        if ASKS[name].search(said) or (
            said and results.get(name) == NO_QUESTION and not is_dropped
        ):
            return [_consult(name, said, [message for message in earlier if message.text])]
    return []


def call(name: str, **arguments: str) -> ToolCall:
    return ToolCall(new_id("call"), name, json.dumps(arguments, ensure_ascii=False))


def _consult(name: str, said: str, earlier: list[Message]) -> ToolCall:
    """With no question of its own, the request is about the user's last one."""
    question = _question_in(said)
    while not question and earlier:
        message = earlier.pop()
        question = _question_in(message.text) if message.role == "user" else ""
    lines = (f"{m.role}: {m.text[:BACKGROUND_CHARACTERS]}" for m in earlier[-BACKGROUND_MESSAGES:])
    return call(name, question=question, background="\n".join(lines))


def _question_in(said: str) -> str:
    """Fewer words than these are a greeting, or a remark such as "I doubt it"."""
    rest = ASKS[RESEARCH].sub(" ", ASKS[CONSULT].sub(" ", said)).strip(" ,;:")
    is_remark = rest != said and "?" not in rest and not said.endswith(rest)
    is_verdict = any(pattern.match(rest[:200]) for pattern in VERDICTS.values())
    return "" if is_verdict or len(rest.split()) < (7 if is_remark else 3) else rest
