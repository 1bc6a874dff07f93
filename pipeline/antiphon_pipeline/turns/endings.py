"""Whether a caller's words are a finished thought. The word lists are English."""

import re

from .machine import Verdict


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = _words("um umm uh uhh er erm ah eh hm hmm")
NEVER_LAST = FILLERS | _words(
    "and but or because although unless if the an my your our their i i'm i'd i'll i've it's"
)
RARELY_LAST = _words(
    "a to of for with from at in on by about into than as is are was were be am so then well "
    "like that which when where while we they he she can could would will should have has had "
    "need want just also its his very"
)
SOUNDS_UNFINISHED = _words("bye buy eye aye")
"""What a transcriber makes of a lone "my", "by" or "I"."""
NUMBER_WORDS = _words("zero oh one two three four five six seven eight nine")
WHOLE_NUMBER_LENGTHS = (10, 11, 16)
"""Phone and card numbers."""
LOCAL_NUMBER_LENGTH = 7

BARE_GREETING = re.compile(
    r"(?:(?:yes|yeah|um|uh|oh) )?(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?"
)
INTRODUCTION = re.compile(
    r"(?:^|[.!?,] )(?i:my name is|my name's|this is|i'm|i am)(?: [A-Z][\w'-]*){1,3}\W*$"
)
LOWER_CASE_INTRODUCTION = re.compile(r"\bmy name(?: is|'s)(?: [\w']+){0,3}$")
BACKCHANNEL = re.compile(
    r"(?:(?:ok|okay|yeah|yes|yep|yup|right|alright|all right|sure|i see|got it|cool|great|good"
    r"|certainly|exactly|of course|absolutely|true"
    r"|nice|wow|oh|ah|uh|um|huh|aha|m++|h++m++|m++h++m*+) ?){1,3}"
)
AMOUNT_OR_DATE = re.compile(r"(?:[$€£][\d.,]+|\d[:.]\d\d|\d,\d{3}|\b(?:19|20)\d\d)\W*$")


def judge(text: str, *, over_reply: bool) -> Verdict:
    """`over_reply`: the caller spoke while we were speaking, and not to answer a question."""
    text = text.strip()
    words = re.findall(r"[\w']+", text.lower())
    plain = " ".join(words)
    if not words:
        return Verdict.NOISE
    if over_reply and BACKCHANNEL.fullmatch(plain):
        return Verdict.BACKCHANNEL
    if text.endswith(("?", "？")):
        return Verdict.FINISHED
    if text.endswith(("...", "…", ",", "-")) or _dangles(text, words[-1]):
        return Verdict.UNFINISHED
    if INTRODUCTION.search(text) or LOWER_CASE_INTRODUCTION.search(plain):
        return Verdict.UNFINISHED
    if BARE_GREETING.fullmatch(plain) or text.lower() in SOUNDS_UNFINISHED:
        return Verdict.UNSURE
    if AMOUNT_OR_DATE.search(text) and not re.search(r"\d{3}[ -]\d{4}\W*$", text):
        return Verdict.FINISHED
    if digits := _trailing_digits(words):
        return _judge_digits(digits, len(words), is_closed=_is_closed(text))
    return Verdict.FINISHED if _is_closed(text) or len(words) == 1 else Verdict.UNSURE


def _is_closed(text: str) -> bool:
    return text.rstrip("\"')").endswith((".", "!", "。", "！"))


def _dangles(text: str, last_word: str) -> bool:
    return last_word in NEVER_LAST or (last_word in RARELY_LAST and not _is_closed(text))


def _trailing_digits(words: list[str]) -> int:
    count = 0
    for word in reversed(words):
        if not (word.isdigit() or word in NUMBER_WORDS):
            break
        count += len(word) if word.isdigit() else 1
    return count


def _judge_digits(count: int, words: int, *, is_closed: bool) -> Verdict:
    """People read long numbers in groups, and pause between them."""
    if count in WHOLE_NUMBER_LENGTHS or (count == 1 and (is_closed or words == 1)):
        return Verdict.FINISHED
    return Verdict.UNSURE if count < 3 or count == LOCAL_NUMBER_LENGTH else Verdict.UNFINISHED
