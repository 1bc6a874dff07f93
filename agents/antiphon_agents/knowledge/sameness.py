"""Whether two questions are one. A wrong yes gives a caller a wrong answer, so doubt means no.

Embeddings put "for adults" closer to "for children" than to most paraphrases. So each word that
carries meaning has to have its like in the other question, and in the same role.
"""

import functools
import itertools
import re

from .terms import GRAMMAR, particulars, stem, words
from .thesaurus import FILLERS, LIGHT, LIGHT_VERBS, PHRASES, SYNONYMS

MEANINGLESS = GRAMMAR | LIGHT
REWRITES = [(re.compile(rf"\b(?:{pattern})\b"), "") for pattern in FILLERS] + [
    (re.compile(rf"\b(?:{pattern})\b"), meaning) for pattern, meaning in PHRASES.items()
]
ROLES = {"from": "from", "to": "to", "into": "to", "onto": "to", "than": "than", "by": "by"}
LINKS = ("in", "on", "of", "for", "with", "per", "before", "after", "over", "under", *ROLES)
TENSES = {"was": "past", "were": "past", "did": "past", "is": "now", "are": "now", "doe": "now"}
PARTIES = {"i": "doer", "me": "done to"}


def ask_the_same(one: str, other: str) -> bool:
    ours, theirs = concepts(one), concepts(other)
    return (
        set(ours) == set(theirs)
        and ours.count("not") == theirs.count("not")
        and _numbers(ours) == _numbers(theirs)
        and particulars(one) <= _stems(other)
        and particulars(other) <= _stems(one)
        and not any(_clash(one, other, kinds) for kinds in (TENSES, LIGHT_VERBS, PARTIES))
        and not _swap_roles(_plain(one), _plain(other))
    )


def concepts(text: str) -> list[str]:
    """Its words that carry meaning, in order, with one word for each meaning."""
    return [_concept(word) for word in _plain(text) if word not in MEANINGLESS]


@functools.lru_cache(512)
def _plain(text: str) -> tuple[str, ...]:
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
    if _turns_passive(one, other) or _turns_passive(other, one):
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
