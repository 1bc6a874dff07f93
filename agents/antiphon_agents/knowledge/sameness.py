"""Whether two questions are one. A wrong yes gives a caller a wrong answer, so doubt means no.

Embeddings put "for adults" closer to "for children" than to most paraphrases. So each word that
carries meaning has to have its like in the other question, and in the same role.
"""

import functools
import itertools
import re
from typing import Literal

from .terms import GRAMMAR, QUESTION_WORDS, particulars, stem, words
from .thesaurus import FILLERS, FRAMES, LIGHT, LIGHT_VERBS, PHRASES, SYNONYMS

MEANINGLESS = (GRAMMAR | LIGHT) - {"or"}
REWRITES = [(re.compile(rf"\b(?:{pattern})\b"), "") for pattern in (*FRAMES, *FILLERS)] + [
    (re.compile(rf"\b(?:{pattern})\b"), meaning) for pattern, meaning in PHRASES.items()
]
ASKING_FRAME = re.compile(rf"\b(?:{'|'.join(FRAMES)})\b")
ROLES = {"from": "from", "to": "to", "into": "to", "onto": "to", "than": "than", "by": "by"}
LINKS = ("in", "on", "of", "for", "with", "per", "before", "after", "over", "under", *ROLES)
TENSES = {"was": "past", "were": "past", "did": "past", "is": "now", "are": "now", "doe": "now"}
PARTIES = {"i": "doer", "me": "done to"}
SEXES = dict.fromkeys(("he", "him", "his"), "male") | dict.fromkeys(("she", "her"), "female")
MOODS = dict.fromkeys(("can", "could", "may"), "may") | {"should": "should", "did": "did"}
CONTRASTS = TENSES, LIGHT_VERBS, PARTIES, SEXES, MOODS
ASKING_WORDS = QUESTION_WORDS | {"what", "whats", "which"}
OPENERS = frozenset(
    "am are can could did do does has have is may must should was were will would".split()
)
CODE = re.compile(
    r"`[^`]+`|\b[A-Za-z_]\w+(?:[._][A-Za-z_]\w*)+|(?<![\w-])--?[A-Za-z][\w-]*|\w\+(?![\w+])"
)
OPERATOR = re.compile(r"(?<=\b\w) ([-+*/=]) (?=[a-z]\b)|(?<=\b[a-z]) ([-+*/=]) (?=\d)")
UNWRITTEN_CAPITAL = re.compile(
    r"\b[a-z](?=\d)|\b(?:vitamin|type|plan|class|grade|group|hepatitis|zone) a\b|\b(?:in|of) may\b"
)

Form = Literal["open", "yes or no", "statement"]


def ask_the_same(one: str, other: str) -> bool:
    ours, theirs = concepts(one), concepts(other)
    return (
        set(ours) == set(theirs)
        and ours.count("not") == theirs.count("not")
        and _numbers(ours) == _numbers(theirs)
        and all(pattern.findall(one) == pattern.findall(other) for pattern in (CODE, OPERATOR))
        and particulars(one) <= _stems(other)
        and particulars(other) <= _stems(one)
        and {form_of(one), form_of(other)} != {"open", "yes or no"}
        and not any(_clash(one, other, kinds) for kinds in CONTRASTS)
        and not _swap_roles(_plain(one), _plain(other))
        and not _swap_roles(_plain(other), _plain(one))
    )


def form_of(text: str) -> Form:
    """A request, such as "Can you cancel it?", counts as a statement."""
    said = " ".join(words(text)).casefold()
    is_indirect = bool(ASKING_FRAME.search(said))
    first, second, *_ = *(w for w in ASKING_FRAME.sub("", said).split() if w not in LIGHT), "", ""
    if ASKING_WORDS.intersection(said.split()):
        return "open"
    if first in OPENERS or first == "if":
        return "statement" if second == "you" and first not in ("do", "are", "if") else "yes or no"
    if is_indirect:
        return "open"
    return (
        "yes or no"
        if text.rstrip().endswith("?") and OPENERS.intersection(said.split())
        else "statement"
    )


def concepts(text: str) -> list[str]:
    """Its words that carry meaning, in order, with one word for each meaning."""
    return [_concept(word) for word in _plain(text) if word not in MEANINGLESS]


@functools.lru_cache(512)
def _plain(text: str) -> tuple[str, ...]:
    text = UNWRITTEN_CAPITAL.sub(lambda found: found[0].title(), text)
    named = particulars(text)  # such as type A, or Go
    plain = " ".join(
        f"{w}_" if w[0].isupper() and w.casefold() in MEANINGLESS & named else w
        for w in words(text)
    ).casefold()
    for pattern, meaning in REWRITES:
        plain = pattern.sub(meaning, plain)
    return tuple(plain.split())


def _concept(word: str) -> str:
    return _meanings().get(stem(word), stem(word))


@functools.cache
def _meanings() -> dict[str, str]:
    groups = (line.split() for line in SYNONYMS.splitlines())
    return {stem(word): stem(group[0]) for group in groups for word in group}


def _stems(text: str) -> set[str]:
    return set(map(stem, words(text)))


def _numbers(found: list[str]) -> list[str]:
    return [each for each in found if each[0].isdigit()]


def _clash(one: str, other: str, kinds: dict[str, str]) -> bool:
    """Each has a kind of word that the other lacks."""
    ours, theirs = ({kinds.get(stem(word)) for word in _plain(text)} for text in (one, other))
    return bool(ours - theirs and theirs - ours)


def _swap_roles(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """As in "from A to B" and "from B to A", or "A pays B" and "B pays A"."""
    if any(
        (after, link, before) in _links(other) - _links(one) for before, link, after in _links(one)
    ):
        return True
    if _turns_passive(one, other):
        return True
    ours, theirs = _roles(one), _roles(other)
    if any(role != theirs.get(concept, role) for concept, role in ours.items()):
        return True
    first, second = ([_concept(w) for w in each if w not in MEANINGLESS] for each in (one, other))
    triples = set(zip(first, first[1:], first[2:], strict=False))
    is_turned_round = any(
        each[::-1] in triples - {each} for each in zip(second, second[1:], second[2:], strict=False)
    )
    moved = [at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]
    return is_turned_round or (len(moved) == 2 and moved[1] - moved[0] > 1)


def _turns_passive(active: tuple[str, ...], passive: tuple[str, ...]) -> bool:
    """As in "A owns B" and "A is owned by B"."""
    kept = [_concept(word) for word in active if word == "by" or word not in MEANINGLESS]
    verbs = {
        _concept(word)
        for word, after in itertools.pairwise(passive)
        if after == "by" and word.endswith("ed")
    }
    pairs = {
        (before, after)
        for before, link, after in _links(passive)
        if link == "by" and before in verbs
    }
    return bool(pairs & set(itertools.pairwise(kept)))


def _links(plain: tuple[str, ...]) -> set[tuple[str, str, str]]:
    kept = [
        ROLES.get(w, w) if w in LINKS else _concept(w)
        for w in plain
        if w in LINKS or w not in MEANINGLESS
    ]
    return {each for each in zip(kept, kept[1:], kept[2:], strict=False) if each[1] in LINKS}


def _roles(plain: tuple[str, ...]) -> dict[str, str]:
    """For the word after each "from", "to" or "than"."""
    kept = [word for word in plain if word in ROLES or word not in MEANINGLESS]
    return {_concept(word): ROLES[link] for link, word in itertools.pairwise(kept) if link in ROLES}
