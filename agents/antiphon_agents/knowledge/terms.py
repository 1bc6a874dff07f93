"""The words that carry an English text's meaning, without their spelling."""

import functools
import re
import unicodedata

GRAMMAR = frozenset(
    "a about am an and any are as at be been being by can could did do does doing for from "
    "had has have having he her here him his i if in into is it its may me might mine my of "
    "on onto or our s shall she should so some than that the their them then there these "
    "they this those to us was we were what which will with would you your yours".split()
)
QUESTION_WORDS = frozenset("how when where who whom whose why".split())
NEGATIONS = frozenset("not no non never none nothing neither nor without except cannot".split())
SIGNS = {
    r"(?<=\d)\s*[x×*]\s*(?=\d)": " times ",
    r"(?<=\d)\s*\+\s*(?=\d)": " plus ",
    r"(?<=\d)\s*[/÷]\s*(?=\d)": " divided ",
    r"(?<![\w)])-(?=\d)|(?<=\d) - (?=\d)": " minus ",
    r"(?<=\d),(?=\d{3}\b)|(?<=\d)(?:st|nd|rd|th)\b|\bv(?=\d)": "",
    r"\$(?=\d)": " dollar ",
    "€": " euro ",
    "£": " pound ",
    r"(?<=\d) ?%": " percent ",
    r"(?i)\b(?:can't|cannot)": "can not",
    r"(?i)\bwon't": "will not",
    r"(?i)n't\b": " not",
    r"(?i)'(?:s|re|ve|d|ll|m)\b": "",
}
WORD = re.compile(r"\d+(?:[.:]\d+)*|[\u3000-\u9fff]|[^\W\d_]+(?:\+\+|#)?|[=!<>]=+|[<>^]|&&|\|\|")
CODE = re.compile(
    r"\b[^\W\d_]{1,20}[ -]?\d[^\W_]{0,20}(?:[.-][^\W_]{1,20}){0,3}|\b\d{1,20}[^\W\d_]{1,20}"
)


def with_digits(text: str) -> str:
    from text_to_num import alpha2digit

    return str(alpha2digit(text, "en", threshold=0))


def words(text: str) -> list[str]:
    """In their own case, with numbers as digits and signs as words."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).replace("’", "'")
    text = with_digits(text)
    for sign, meaning in SIGNS.items():
        text = re.sub(sign, meaning, text)
    return WORD.findall(text)


@functools.lru_cache(50_000)
def stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word.casefold()))


def terms(text: str) -> list[str]:
    return [stem(w) for w in words(text) if w.casefold() not in GRAMMAR | QUESTION_WORDS]


def as_token(term: str) -> str:
    """Letters and digits only, so that both databases split them alike and none is an operator."""
    return "".join(filter(str.isalnum, term))[:64]


def codes(text: str) -> list[str]:
    """Names such as KX-417, A15 or 200X, each as one word. Their parts alone are often common."""
    found = (code.casefold() for code in CODE.findall(text))
    named = (code for code in found if code.split()[0] not in GRAMMAR - {"a", "s"})  # not "for 3"
    return [*map(as_token, named)]


def has_phrase(text: str, phrase: str) -> bool:
    """Its words in a row, whatever their case, endings and way of writing numbers."""
    wanted, said = (" ".join(map(stem, words(each))) for each in (phrase, text))
    return f" {wanted} " in f" {said} "


def particulars(text: str) -> set[str]:
    """Its numbers and names. A capital that only begins a sentence makes no name."""
    found = set[str]()
    for sentence in re.split(r"(?<=[.!?:])\s+|\n", text):
        said = words(
            re.sub(r"^\W*\d+[.)](?!\d)|\[\d[\d, ]*\]", "", sentence)
        )  # not lists' or citations'
        for at, word in enumerate(said):
            telling = word if at else word[1:]
            if word[0].isdigit() or (word != "I" and telling != telling.lower()):
                found.add(stem(word))
    return found
