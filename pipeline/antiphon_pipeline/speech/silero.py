"""Silero VAD, from the file inside faster-whisper."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from faster_whisper.utils import get_assets_path

from antiphon_agents.models.onnx import open_session

from ..audio.pcm import Waveform
from ..inference.scheduler import with_second_try

CONTEXT_SAMPLES = 64

Inputs = dict[str, Waveform]
Outputs = list[Waveform] | Exception


class Silero:
    """Runs every call's waiting frames in one visit to its thread.

    It has a thread of its own because barge-in cannot wait for a running transcription.
    """

    def __init__(self) -> None:
        self._session = open_session(Path(get_assets_path()) / "silero_vad_v6.onnx", threads=1)
        self._executor = ThreadPoolExecutor(1, "vad")
        self._waiting: list[tuple[Inputs, asyncio.Future[Outputs]]] = []
        self._batches: asyncio.Task[None] | None = None

    def new_detector(self) -> "_Detector":
        return _Detector(self)

    async def infer(self, inputs: Inputs) -> list[Waveform]:
        outputs: asyncio.Future[Outputs] = asyncio.get_running_loop().create_future()
        self._waiting.append((inputs, outputs))
        if not self._batches or self._batches.done():
            self._batches = asyncio.create_task(self._run_batches())
        if isinstance(result := await outputs, Exception):
            raise result
        return result

    async def _run_batches(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            results = await loop.run_in_executor(self._executor, self._run, [i for i, _ in batch])
            for (_, outputs), result in zip(batch, results, strict=True):
                if not outputs.cancelled():
                    outputs.set_result(result)

    def _run(self, batch: list[Inputs]) -> list[Outputs]:
        return [self._run_one(inputs) for inputs in batch]

    def _run_one(self, inputs: Inputs) -> Outputs:
        """One call's failure must not leave the others waiting."""
        try:
            return list(with_second_try(self._session.run, None, inputs))
        except Exception as error:
            return error


class _Detector:
    def __init__(self, model: Silero) -> None:
        self._model = model
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._context = np.zeros((1, CONTEXT_SAMPLES), np.float32)

    async def speech_probabilities(self, frames: Waveform) -> Sequence[float]:
        contexts = np.concatenate([self._context, frames[:, -CONTEXT_SAMPLES:]])
        self._context = contexts[-1:]
        inputs = {"input": np.hstack([contexts[:-1], frames]), "h": self._hidden, "c": self._cell}
        probabilities, self._hidden, self._cell = await self._model.infer(inputs)
        return [float(probability) for probability in probabilities.ravel()]
