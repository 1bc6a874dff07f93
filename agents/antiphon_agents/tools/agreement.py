"""Whether an answer agrees to a question.

Every word of it must be accounted for: as assent, as courtesy, or as an echo of the question.
So a condition, a doubt or a correction needs no list of its own: its words are left over.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from .assent import Phrase, find_phrases
from .spelling import tokens

LONGEST_CHARACTERS = 400
DOUBT = re.compile(r"[?？¿؟‽]|\byeah,? right\W*$|\buh.uh\b", re.IGNORECASE)
"""A question, or agreeable words that mean no."""

POINTERS = frozenset("it them that this those these the a an my your our".split())
LEAD_IN = frozenset(
    "shall should can may will would do does are is i im ill we you youd me want like to go going"
    " ahead with sure really just confirm please so ok okay now about ready and then".split()
)
PREPOSITIONS = frozenset("to for at on in by with of into until before after".split())
CONTRASTS = frozenset("not no never dont wont cant cannot without instead from or but if".split())
TIMING = frozenset("on at in next tomorrow tonight later after when".split())
UNDOING = frozenset(
    "cancel delete remove refund return close stop end undo drop void decline reject release"
    " keep leave skip wait hold later change move".split()
)
COMMITTING = frozenset("book send submit place process schedule reserve order pay".split())


def agrees(answer: str, questions: Sequence[str]) -> bool:
    """To all of the questions."""
    if len(answer) > LONGEST_CHARACTERS or DOUBT.search(answer):
        return False
    words, asked = tokens(answer), tokens(" ".join(questions))
    if words in (["si"], ["si", "por", "favor"]):  # before other words it may mean "if"
        return True
    phrases, echo = find_phrases(words)
    if not words or phrases[-1] is Phrase.FILLER:
        return False
    if Phrase.NOW in phrases and "now" not in asked and TIMING.intersection(asked):
        return False
    has_yes, echo = Phrase.YES in phrases, _without_all(echo, len(questions))
    if not (has_yes or Phrase.ASSENT in phrases or _is_command(echo, "please" in words)):
        return False
    return not echo or all(_echoes(echo, question, has_yes) for question in questions)


def _without_all(echo: list[str], count: int) -> list[str]:
    """Of several actions, "both" or "all three" is as good as "them"."""
    every = rf"\b(?:them )?(?:all(?: {count})?{'|both' * (count == 2)})(?: of them)?$"
    rest = re.sub(every, "them", " ".join(echo)).split() if count > 1 else echo
    return [] if rest == ["them"] else rest


def _is_command(echo: list[str], is_polite: bool) -> bool:
    """Such as "book it". A bare "fifty euros" may be disbelief, and "cancel that" a refusal."""
    if len(echo) < 2 or echo[0] in POINTERS or (echo[0] in UNDOING and echo[1] in ("that", "this")):
        return False
    return echo[0].isalpha() and (is_polite or echo[1] in POINTERS - {"a", "an"})


def _echoes(echo: list[str], question: str, has_yes: bool) -> bool:
    said, asked = _content(echo), _content(tokens(question))
    if not said or echo[-1] in ("the", "a", "an", "my", *PREPOSITIONS):
        return False
    asking = (each for each in re.split(r"(?<=[.:?])\s", question) if each.endswith("?"))
    sentences = (_content(tokens(each)) for each in [question, *asking])
    verbs = [next((word for word in each if word not in LEAD_IN), "") for each in sentences]
    if said[0] in verbs and said[0] in asked:
        return len(said) == 1 or _repeats(said[1:], asked[asked.index(said[0]) + 1 :])
    is_order = echo[0] == said[0] and bool(POINTERS.intersection(echo[1:2]))
    if is_order and said[0] in COMMITTING and said[1:] in ([], *([verb] for verb in verbs)):
        return has_yes and (UNDOING | CONTRASTS).isdisjoint(asked)
    details = asked[asked.index(verbs[0]) + 1 :] if verbs[0].isalpha() else asked
    return not is_order and said[0] not in LEAD_IN - PREPOSITIONS and _repeats(said, details)


def _repeats(said: list[str], asked: list[str]) -> bool:
    """Whether it gives some of the question's details, with none moved to another role."""
    if said == [word for word in asked if word != "and"]:
        return True
    asked = re.sub(r"\bfrom .*? (?=to )", "", " ".join(asked)).split()
    if (CONTRASTS | {"and"}).intersection(asked) or UNDOING.intersection(said):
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
