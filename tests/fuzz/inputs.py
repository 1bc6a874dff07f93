"""Seeded settings, and awkward input for every parser. FUZZ_DEPTH=100 tries 100 times as much."""

import asyncio
import copy
import itertools
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.support.virtual_time import VirtualTimeLoop

DEPTH = int(os.getenv("FUZZ_DEPTH", "1"))
SURROGATE = "\ud83d"
ODD_NUMBERS = ["0", "-1", "007", "65536", "4294967296", "1e999", "nan", "²", "٣", "½", "9" * 4400]
ODD_CHARACTERS = [*"\0\t\r\n\x1c\x85\xa0\u2028\u200b\u202e\ufeff\u0301İßﬁ好🎉%\\\"'"]
ODDITIES = [*ODD_NUMBERS, *ODD_CHARACTERS]


def seeded(examples=40):
    return settings(
        max_examples=examples * DEPTH,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def one_of(*values):
    return st.sampled_from(values)


def texts(*pieces, odd=(*ODDITIES, SURROGATE), most=12):
    """Mostly the pieces that mean something to a parser."""
    meaningful = [*pieces] * (2 * len(odd) // len(pieces) + 1)
    return st.lists(one_of(*meaningful, *odd), max_size=most).map("".join)


def unicode_texts(*pieces, most=12):
    """For what has come through UTF-8, which has no lone surrogates."""
    return texts(*pieces, odd=ODDITIES, most=most)


@st.composite
def chunked(draw, wholes):
    """A text or bytes, in pieces."""
    whole = draw(wholes)
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=8)))
    return [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)])]


@st.composite
def spliced(draw, wholes, inserts):
    """A text or bytes, with a few stretches replaced."""
    whole = draw(wholes)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(one_of(*range(len(whole) + 1)))
        whole = whole[:at] + draw(inserts) + whole[at + draw(one_of(0, 1, 4, 20)) :]
    return whole


JUNK = st.one_of(
    one_of(None, True, False, "", [], {}, [None], [[]], {"type": None}, {"type": []}),
    one_of(0, -1, 0.5, 2**31, 2**64, 10**400, 1e308),
    one_of(*ODDITIES, SURROGATE),
)


@st.composite
def mutated(draw, values, junk=JUNK):
    """JSON in which one value is replaced, one is left out, or one has an unknown key beside it."""
    root = [copy.deepcopy(draw(values))]
    holder, key = draw(one_of(*reversed([*_places(root)])))
    change = draw(one_of("replace", "replace", "replace", "remove", "add"))
    if change == "remove" and holder is not root:
        del holder[key]
    else:
        holder["unknown" if change == "add" and isinstance(holder, dict) else key] = draw(junk)
    return root[0]


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def run(coroutine):
    """On a virtual clock of its own. Nothing may fail in a callback, and no task may be left."""
    failures = []
    with asyncio.Runner(loop_factory=VirtualTimeLoop) as runner:
        loop = runner.get_loop()
        loop.set_exception_handler(lambda _, context: failures.append(context))
        result = loop.run_until_complete(coroutine)
        assert not asyncio.all_tasks(loop)
    assert not failures
    return result
