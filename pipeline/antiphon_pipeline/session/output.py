"""One message of a reply, and how much of it was heard."""

import re
from dataclasses import dataclass

from antiphon_agents import Agent, Message
from antiphon_agents.messages import FALSE_START, INTERRUPTED, SPOKEN

CHARACTERS_PER_SECOND = 15
"""To tell the length of speech that has not all come."""
ANSWER_WINDOW_SECONDS = (-1.0, 1.5)
"""Around the end of a question, "okay" is an answer."""
REACTION_SECONDS = 0.7
"""A caller who speaks sooner than this into a reply is carrying on, not reacting to it."""


@dataclass(frozen=True)
class _Phrase:
    text: str
    start: float
    end: float


class Output:
    def __init__(self, speaker: Agent, *, spoken: bool) -> None:
        self.speaker, self.spoken = speaker, spoken
        self.blank = Message.of("assistant", name=speaker.name, tags=[SPOKEN] if spoken else [])
        self.sent_seconds = 0.0
        self.heard_seconds = 0.0
        """Known once the output has ended."""
        self.was_cut = False
        self.follows_turn = False
        """It opened the answer to a spoken turn."""
        self.reported_seconds: float | None = None
        """Where it was cut, if somebody else plays it."""
        self._phrases: list[_Phrase] = []

    @property
    def id(self) -> str:
        return self.blank.id

    def begin_phrase(self, text: str, seconds: float) -> None:
        self._phrases.append(_Phrase(text, self.sent_seconds, self.sent_seconds + seconds))

    def set_words(self, text: str, seconds: float) -> None:
        """For audio that does not come phrase by phrase."""
        self._phrases = [_Phrase(text, 0, seconds)]

    def whole(self) -> Message:
        if self.reported_seconds is not None:
            return self.cut(self.reported_seconds)
        self.heard_seconds = self.sent_seconds
        return self.blank.with_text("".join(phrase.text for phrase in self._phrases).strip())

    def cut(self, seconds: float) -> Message:
        seconds = seconds if self.reported_seconds is None else self.reported_seconds
        self.heard_seconds, self.was_cut = seconds, True
        text = "".join(_heard_part(phrase, seconds) for phrase in self._phrases)
        false_start = [FALSE_START] if self.follows_turn and seconds < REACTION_SECONDS else []
        return self.blank.with_text(text.strip(), INTERRUPTED, *false_start)

    @property
    def just_asked(self) -> bool:
        before, after = ANSWER_WINDOW_SECONDS
        questions = (phrase for phrase in self._phrases if re.search(r"\?\W*$", phrase.text))
        return any(before <= self.sent_seconds - phrase.end <= after for phrase in questions)


def _heard_part(phrase: _Phrase, seconds: float) -> str:
    """The voice gives no word times, so each word gets a share of the phrase by its length."""
    if seconds >= phrase.end:
        return phrase.text
    if seconds <= phrase.start:
        return ""
    words = re.findall(r"\s*(?:[\u3000-\u9fff]|[^\s\u3000-\u9fff]+)", phrase.text)
    lengths = [_spoken_length(word) for word in words]
    remaining = sum(lengths) * (seconds - phrase.start) / (phrase.end - phrase.start)
    heard = ""
    for word, length in zip(words, lengths, strict=True):
        if remaining < length / 2:
            break
        heard, remaining = heard + word, remaining - length
    return heard


def _spoken_length(word: str) -> int:
    return 1 + sum(4 if c.isdigit() else 3 if c in ",.;:!?" else int(c.isalpha()) for c in word)
