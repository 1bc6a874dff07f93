"""Whether an answer agrees to a question.

Every word of it must be accounted for: as assent, as courtesy, or as an echo of the question.
So a condition, a doubt or a correction needs no list of its own: its words are left over.
Nor does a refusal such as "continue my order": only the question's verb may take its nouns.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile

from .assent import Phrase, find_phrases
from .spelling import tokens

LONGEST_CHARACTERS = 400
DOUBT = re.compile(r"(?i)[?？¿؟‽]|\byeah,? right\W*$|^oh,? (?:right|great)\W*$|\buh.uh\b")
"""A question, or agreeable words that mean no."""

POINTERS = frozenset("it them that this those these the a an my your our".split())
LEAD_IN = frozenset(
    "shall should can may will would do does are is i im ill we you youd me want like to go going"
    " ahead with sure really just confirm please so ok okay now about ready and then".split()
)
PREPOSITIONS = frozenset("to for at on in by with of into until before after".split())
CONTRASTS = frozenset(
    "not no never dont wont cant cannot without instead from of back or but if".split()
)
TIMING = frozenset("on at in next tomorrow tonight later after when".split())
COMMITTING = frozenset("book reserve schedule order buy pay charge send transfer".split())
"""Whoever likes the thing wants these done to it. Of any other verb that is not known."""
VERB_OF = {verb: verb for verb in ("order", "transfer", "refund", "change")} | {
    "booking": "book",
    "reservation": "reserve",
    "purchase": "buy",
    "payment": "pay",
    "cancellation": "cancel",
}
ACTION_AS_NOUN = re.compile(
    r"\b(?:make|place|process|confirm|complete|submit|(?:go ahead|proceed) with)"
    rf" (?:the|a|an|my|your|this|that) ({'|'.join(VERB_OF)})"
    rf"(?=$| \d| (?:please|thanks?|now|{'|'.join(PREPOSITIONS)})\b)"
)


def agrees(answer: str, questions: Sequence[str]) -> bool:
    """To all of the questions."""
    if len(answer) > LONGEST_CHARACTERS or DOUBT.search(answer):
        return False
    words, asked = _words(answer), tokens(" ".join(questions))
    if words in (["si"], ["si", "por", "favor"]):  # before other words it may mean "if"
        return True
    phrases, echo = find_phrases(words)
    if not words or phrases[-1] is Phrase.FILLER:
        return False
    if Phrase.NOW in phrases and "now" not in asked and TIMING.intersection(asked):
        return False
    if Phrase.PRAISE in phrases and not all(map(_commits, questions)):
        return False
    if echo := _without_all(echo, len(questions)):
        return all(
            _commands(echo, phrases, each) or _gives_details(echo, phrases, words, each)
            for each in questions
        )
    may_decline = {"its", "is", "all"}.intersection(words)  # "it's fine", "all good"
    return bool({Phrase.YES, Phrase.ASSENT} & set(phrases)) or (
        Phrase.PRAISE in phrases and not may_decline
    )


def _words(text: str) -> list[str]:
    """With "pay it" for "make the payment"."""
    text = " ".join(tokens(text))
    return ACTION_AS_NOUN.sub(lambda found: f"{VERB_OF[found[1]]} it", text).split()


def _without_all(echo: list[str], count: int) -> list[str]:
    """Of several actions, "both" or "all three" is as good as "them"."""
    every = rf"\b(?:them )?(?:all(?: {count})?{'|both' * (count == 2)})(?: of them)?$"
    rest = re.sub(every, "them", " ".join(echo)).split() if count > 1 else echo
    return [] if rest == ["them"] else rest


def _action(question: str) -> tuple[str, list[str]]:
    """Its verb, if it has one where a verb is expected, and the details that follow."""
    sentences = re.split(r"(?<=[.:?])(?<!\b[A-Z][a-z]\.)\s(?=\D)", question)
    asking = [each for each in reversed(sentences) if each.endswith("?")]
    for sentence in asking + [first for first in sentences[:1] if re.match(r"(?:I|We)\b", first)]:
        rest = list(dropwhile(LEAD_IN.__contains__, _words(sentence)))
        if rest and rest[0].isalpha() and rest[0] not in POINTERS:
            return rest[0], _content(rest[1:])
    return "", []


def _commits(question: str) -> bool:
    verb, details = _action(question)
    return verb in COMMITTING and (CONTRASTS - {"from"}).isdisjoint(details)


def _commands(echo: list[str], phrases: list[Phrase | None], question: str) -> bool:
    """Such as "book it", or "cancel the order"."""
    (verb, details), said = _action(question), _content(echo[1:])
    has_yes, has_pointer = Phrase.YES in phrases, bool(POINTERS.intersection(echo[1:2]))
    if echo[0] != verb:
        is_synonym = echo[0] in COMMITTING and has_pointer and not said
        return has_yes and is_synonym and _commits(question) and _is_whole(echo)
    if not _is_whole(echo) or (said and not _repeats(said, details)):
        return False
    if not has_pointer and {Phrase.ASSENT, Phrase.PRAISE} & set(phrases[phrases.index(None) :]):
        return False  # in "order sounds good" it is a noun
    if has_yes:
        return True
    if echo[1:] in (["that"], ["this"]):  # "cancel that" may withdraw the request
        return verb in COMMITTING
    # To "process the order cancellation", "process my order" names another object.
    thing = [w for w in takewhile(lambda w: w not in PREPOSITIONS, details) if not w[0].isdigit()]
    if said and said[0] not in PREPOSITIONS and set(thing[-1:]).isdisjoint(said):
        return False
    return has_pointer or Phrase.ASSENT in phrases or bool(said and Phrase.COURTESY in phrases)


def _gives_details(
    echo: list[str], phrases: list[Phrase | None], words: list[str], question: str
) -> bool:
    """Such as "yes, on Friday", with nothing that could be said of them or narrow them."""
    if Phrase.YES not in phrases or {Phrase.ASSENT, Phrase.PRAISE} & set(phrases):
        return False
    said, is_order = _content(echo), echo[0] not in PREPOSITIONS and POINTERS & set(echo[1:2])
    if not said or is_order or "just" in words or not _is_whole(echo):
        return False
    return _repeats(said, _action(question)[1])


def _is_whole(echo: list[str]) -> bool:
    return echo[-1] not in ("the", "a", "an", "my", *PREPOSITIONS)


def _repeats(said: list[str], asked: list[str]) -> bool:
    """Whether it gives some of the question's details, with none moved to another role."""
    if said == [word for word in asked if word != "and"]:
        return True
    asked = re.sub(r"\bfrom .*? (?=to )", "", " ".join(asked)).split()
    if (CONTRASTS | {"and"}).intersection(asked):
        return False  # to name one side, or one item of several, is to choose
    remaining, said_pairs, asked_pairs = iter(asked), set(pairwise(said)), set(pairwise(asked))
    hours_and_minutes = {pair for pair in asked_pairs if re.fullmatch(r"\d+ \d\d", " ".join(pair))}
    return (
        all(word in remaining for word in said)
        and all(pair in asked_pairs for pair in said_pairs if pair[0] in PREPOSITIONS)
        and all(pair in said_pairs for pair in hours_and_minutes if set(pair).intersection(said))
    )


def _content(words: list[str]) -> list[str]:
    return [word for word in words if word not in POINTERS]
