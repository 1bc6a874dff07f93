"""Whisper on a short window.

Whisper's encoder normally reads 30 s however short the speech, and that is most of its time.
A shorter window is as accurate, except that the decoder sometimes repeats itself. That is easy
to see, and those few turns are done again on a longer one.
"""

import logging
import math
import re
import threading
from dataclasses import dataclass
from typing import Any

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from tokenizers import Tokenizer as Vocabulary

from antiphon_agents.errors import ConfigError, first_line
from antiphon_agents.models.whisper_files import find_whisper
from antiphon_agents.realtime.hints import as_prompt

from ..audio.pcm import AudioSegment, Waveform
from ..inference.scheduler import Scheduler
from .base import RATE, Hints, Words

logger = logging.getLogger(__name__)

FULL_WINDOW_SECONDS = 30
SHORTEST_WINDOW_SECONDS = 10
SPARE_WINDOW_SECONDS = 6
RETRY_EXTRA_SECONDS = 6
FEATURES_PER_SECOND = 100
FEATURE_RANGE = 2.0
"""Whisper's features go no further than this below their peak, which is how silence looks."""
TOKENS_PER_SECOND = 9
SPARE_TOKENS = 4
LONGEST_HINT_TOKENS = 100
CONTEXT_TOKENS = 448
CLEAR_LANGUAGE = 0.85

REPEATS = re.compile(r"^(.+ )\1+$|\b((?:\S+ ){3,}?)\2|\b((?:[^\d\s]+ ){1,2})\3{3}")
"""The whole text twice, three words twice, or one or two words four times."""
DRAWN_OUT_SOUND = re.compile(r"([^\W\d](?:-?))\1{7}", re.IGNORECASE)
REFUSAL = re.compile(r"(?:\W*\b(?:no|nope|stop|wait|cancel)\b)+\W*", re.IGNORECASE)


@dataclass(frozen=True)
class _Decoded:
    words: Words
    ran_on: bool
    is_noise: bool

    @property
    def repeats(self) -> bool:
        words = "".join(f"{word} " for word in re.findall(r"\w+", self.words.text.lower()))
        return bool(REPEATS.search(words))


class Whisper:
    def __init__(self, name: str, scheduler: Scheduler) -> None:
        folder = find_whisper(name)
        try:
            self._model = _load(str(folder), scheduler)
            self._vocabulary = Vocabulary.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises a bare Exception
            raise ConfigError(f"Cannot load the transcriber {name}: {first_line(error)}") from error
        self._extract = FeatureExtractor(feature_size=self._model.n_mels)
        self._scheduler = scheduler
        self.is_multilingual: bool = self._model.is_multilingual

    async def transcribe(self, audio: AudioSegment, hints: Hints, due: float) -> Words:
        return await self._scheduler.run(lambda stale: self._transcribe(audio, hints, stale), due)

    def _transcribe(self, audio: AudioSegment, hints: Hints, stale: threading.Event) -> Words:
        features = self._extract(audio.waveform, padding=RATE // 10)
        window = max(SHORTEST_WINDOW_SECONDS, math.ceil(audio.seconds) + SPARE_WINDOW_SECONDS)
        for seconds in (window, window + RETRY_EXTRA_SECONDS):
            encoded = self._encode(features, min(seconds, FULL_WINDOW_SECONDS))
            if stale.is_set():
                return Words()
            decoded = self._decode(encoded, hints, audio.seconds)
            if decoded.is_noise or stale.is_set():
                return Words()
            if not (decoded.ran_on or decoded.repeats):
                return decoded.words
        # Twice the same: either the caller did repeat themselves, or this is no speech.
        return Words() if decoded.ran_on and decoded.repeats else decoded.words

    def _encode(self, features: Waveform, seconds: int) -> Any:
        silence = features.max() - FEATURE_RANGE
        window = np.full((1, len(features), seconds * FEATURES_PER_SECOND), silence, np.float32)
        window[0, :, : features.shape[1]] = features[:, : window.shape[2]]
        return self._model.encode(ctranslate2.StorageView.from_array(window))

    def _decode(self, encoded: Any, hints: Hints, seconds: float) -> _Decoded:
        tokenizer = self._tokenizer(encoded, hints)
        prompt = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        if text := as_prompt(hints.vocabulary, hints.prompt):
            hint = tokenizer.encode(f" {text}")[:LONGEST_HINT_TOKENS]
            prompt = [tokenizer.sot_prev, *hint, *prompt]
        most = SPARE_TOKENS + math.ceil(seconds * TOKENS_PER_SECOND)
        # CTranslate2 generates at most half of `max_length`, and at most what the prompt leaves.
        max_length = min(CONTEXT_TOKENS, max(2 * most, most + len(prompt)))
        [result] = self._model.generate(
            encoded,
            [prompt],
            beam_size=1,
            max_length=max_length,
            return_scores=True,
            return_no_speech_prob=True,
        )
        [tokens], [log_probability] = result.sequences_ids, result.scores
        text = tokenizer.decode(tokens).strip()
        scores = log_probability, result.no_speech_prob
        words = Words(text, tokenizer.language_code, tuple(tokens), *scores)
        return _Decoded(words, len(tokens) >= most, _is_made_up(text, *scores))

    def _tokenizer(self, encoded: Any, hints: Hints) -> Tokenizer:
        if not self.is_multilingual:
            return Tokenizer(self._vocabulary, multilingual=False)
        language = hints.language
        is_unknown = self._vocabulary.token_to_id(f"<|{language}|>") is None
        if is_unknown or hints.may_differ:
            [[(likeliest, probability), *_]] = self._model.detect_language(encoded)
            if is_unknown or probability >= CLEAR_LANGUAGE:
                language = likeliest.strip("<|>")
        return Tokenizer(self._vocabulary, multilingual=True, task="transcribe", language=language)


def _is_made_up(text: str, log_probability: float, no_speech_probability: float) -> bool:
    """Whisper answers a noise with a word or two, so short transcripts are trusted less.

    The probability varies with the processor, and a quiet word on the phone can score as a noise.
    A refusal gets the benefit of the doubt: to miss one does more harm than to imagine one.
    """
    is_suspect = len(text.split()) <= 3 and not REFUSAL.fullmatch(text)
    no_speech, unlikely = (0.15, -0.7) if is_suspect else (0.5, -1.0)
    floor = unlikely if no_speech_probability > no_speech else -3.0
    return log_probability < floor or bool(DRAWN_OUT_SOUND.search(text))


def _load(folder: str, scheduler: Scheduler) -> Any:
    if ctranslate2.get_cuda_device_count():
        try:
            model = ctranslate2.models.Whisper(
                folder, "cuda", compute_type="auto", inter_threads=scheduler.workers
            )
            # CUDA's libraries load on first use, so only a first use shows that they are there.
            second = np.zeros((1, model.n_mels, FEATURES_PER_SECOND), np.float32)
            model.encode(ctranslate2.StorageView.from_array(second), to_cpu=True)
            logger.info("Transcribing on the GPU")
            return model
        except RuntimeError as error:
            logger.warning("Transcribing on the CPU, because CUDA failed: %s", first_line(error))
    return ctranslate2.models.Whisper(
        folder,
        compute_type="int8",
        inter_threads=scheduler.workers,
        intra_threads=scheduler.threads_per_job,
    )
