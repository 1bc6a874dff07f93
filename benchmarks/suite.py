"""The measurements. Each part fills in its share of the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from antiphon_agents.cores import usable_cores

from . import scenes, servers, wires
from .clips import Clip
from .scenes import Turn
from .scripted_model import ScriptedModel


@dataclass
class Results:
    turns: dict[str, list[Turn]] = field(default_factory=dict)
    figures: dict[str, list[float]] = field(default_factory=dict)


class Suite:
    PARTS = ("latency", "turn_taking", "barge_in", "load", "memory", "variants")

    def __init__(self, clips: Sequence[Clip], every: int, model: ScriptedModel, url: str) -> None:
        def of_kind(kind: str) -> list[Clip]:
            return [c for c in clips if c.kind == kind and c.language in ("en", None)][::every]

        self.results = Results()
        self._model, self._url = model, url
        self._sentences, self._paused = of_kind("utterance"), of_kind("paused_turn")
        self._short, self._noises = of_kind("short"), of_kind("noise")
        self._sample = self._sentences[::3]

    async def latency(self) -> None:
        """The two take each clip in turn, so that both meet the machine in the same state."""
        async with servers.antiphon(self._url) as ours:
            threads = await self._best_pipecat_threads()
            async with servers.pipecat(self._url, threads) as theirs:
                for clip in self._sentences:
                    await self._turns(
                        "antiphon", partial(wires.antiphon_websocket, ours.port), [clip]
                    )
                    await self._turns(
                        "pipecat", partial(wires.pipecat_websocket, theirs.port), [clip]
                    )

    async def turn_taking(self) -> None:
        async with servers.antiphon(self._url) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            await self._turns("one word", dial, self._short)
            await self._turns("paused", dial, self._paused, to_end=True)
            answered = [await scenes.is_answered(dial, noise) for noise in self._noises]
            self.results.figures["noise answered"] = list(map(float, answered))

    async def barge_in(self) -> None:
        async with servers.antiphon(self._url) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            clips = [*self._short[::4], *self._sample[::3]]
            seconds = [await scenes.barge_in(dial, self._sentences[0], clip) for clip in clips]
            self.results.figures["barge-in"] = [s for s in seconds if s is not None]

    async def load(self) -> None:
        turns, clips = self.results.turns, self._sample[::2]
        read_aloud = [clip for clip in self._sentences if clip.set == "librispeech"]
        async with servers.antiphon(self._url) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            turns["8 calls"], gaps = await scenes.conversations(dial, self._sentences, 8, 7)
            self.results.figures["gaps"] = gaps
            await self._turns("alone", dial, clips)
            for name, background in (("speech", read_aloud), ("noise", self._noises)):
                beside = scenes.beside_background(dial, clips, background, self._model)
                turns[f"beside {name}"] = await beside

    async def memory(self) -> None:
        async with servers.antiphon(self._url) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            megabytes = await scenes.megabytes_per_call(server, dial, self._sentences[0], 12)
            self.results.figures["megabytes"] = [megabytes]

    async def variants(self) -> None:
        async with servers.antiphon(self._url) as server:
            await self._turns("webrtc", partial(wires.antiphon_webrtc, server.port), self._sample)
        async with servers.antiphon(None) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            await self._turns("embedded", dial, self._sample)
        async with servers.antiphon(self._url, turn_model=str(servers.smart_turn_file())) as server:
            dial = partial(wires.antiphon_websocket, server.port)
            await self._turns("smart turn", dial, self._sample)
            await self._turns("smart turn paused", dial, self._paused)

    async def _best_pipecat_threads(self) -> int:
        means = {}
        for threads in sorted({1, min(4, usable_cores()), usable_cores()}):
            async with servers.pipecat(self._url, threads) as server:
                dial = partial(wires.pipecat_websocket, server.port)
                await scenes.one_turn(dial, self._sentences[0], self._model)
                turns = [await scenes.one_turn(dial, c, self._model) for c in self._sample[:4]]
            means[threads] = np.mean([turn.latency or scenes.PATIENCE_SECONDS for turn in turns])
        best = min(means, key=means.__getitem__)
        self.results.figures["pipecat threads"] = [best]
        return best

    async def _turns(
        self, name: str, dial: wires.Dial, clips: Sequence[Clip], *, to_end: bool = False
    ) -> None:
        for clip in clips:
            turn = await scenes.one_turn(dial, clip, self._model, to_end=to_end)
            self.results.turns.setdefault(name, []).append(turn)
