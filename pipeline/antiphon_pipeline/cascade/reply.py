"""One reply: written, synthesized and played at the same time.

It starts work at once, but nobody hears of it and no tool runs until it is released.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from antiphon_agents import Message, ModelError, ToolCall
from antiphon_agents.errors import first_line
from antiphon_agents.metrics import provider_errors
from antiphon_agents.models.base import Usage
from antiphon_agents.tool_loop import ClientCall, Step

from .. import events
from ..audio import Audio
from ..delivery import Delivery, Setting
from ..events import Failed
from ..options import ReplyOptions
from ..output import Output
from ..speakable import speakable
from ..speech.base import Speech
from .language import voice_for
from .listener import Listener
from .script import EndOfOutput, Line, Say, Script
from .share import Share
from .stopwatch import Stage, Stopwatch

logger = logging.getLogger(__name__)

AHEAD_SECONDS = 2.5
"""Synthesis stays this far ahead of playout, and no further, since it may never be heard."""
SAFETY_SECONDS = 2.5
"""A phrase is due this long before it plays, which puts it ahead of new turns."""
SYNTHESIS_DEADLINE_SECONDS = 15


@dataclass(frozen=True)
class Voicing:
    """What a reply asks of its cascade."""

    speech: Speech
    share: Share
    listener: Listener
    on_first_sound: Callable[[Stopwatch], None]


class Reply(Delivery):
    def __init__(
        self,
        setting: Setting,
        voicing: Voicing,
        steps: AsyncGenerator[Step],
        options: ReplyOptions,
        stopwatch: Stopwatch | None = None,
        language: str | None = None,
    ) -> None:
        super().__init__(setting, options)
        self._voicing, self._stopwatch, self._language = voicing, stopwatch, language
        self._script = Script(setting.speaker, spoken=options.spoken, lap=self._lap)
        self._voiced: asyncio.Queue[tuple[Line, Audio | None]] = asyncio.Queue()
        self._unsent_seconds = 0.0
        self._lap("turn_wait")
        self._begin(self._script.write(steps, self._before_tool))
        self._begin(self._synthesize())

    @property
    def _usage(self) -> Usage:
        return self._script.usage

    async def _before_tool(self, call: ToolCall) -> None:
        await self._released.wait()
        tool, listener = self._setting.speaker().toolbox.get(call.name), self._voicing.listener
        gate = listener.settled if tool and tool.side_effects else listener.may_speak
        while not gate.is_set():
            await gate.wait()
        self._lap("turn_wait")
        for output in self._script.outputs:
            self._place(output)

    async def _synthesize(self) -> None:
        while line := await self._script.lines.get():
            try:
                audio = await self._speak(line) if isinstance(line, Say) else None
            except Exception as error:
                provider_errors.labels("synthesis").inc()
                logger.error("Synthesis failed: %s", first_line(error))
                failure = Failed("synthesis_failed", f"Synthesis failed: {first_line(error)}")
                self._voiced.put_nowait((failure, None))
                break
            self._voiced.put_nowait((line, audio))
        self._voiced.put_nowait((None, None))

    async def _speak(self, line: Say) -> Audio | None:
        agent = line.output.speaker
        voice = voice_for(agent, self._voicing.speech, self.options.voice, self._language)
        words = self.options.spoken and speakable(line.text, voice.language, agent.pronunciations)
        if not words:
            return None
        if self._unsent_seconds:
            await self._released.wait()
        while (spare := self._unsent_seconds - AHEAD_SECONDS) > 0:
            await asyncio.sleep(spare + 0.05)
        self._lap("phrase")
        due = asyncio.get_running_loop().time() + self._unsent_seconds - SAFETY_SECONDS
        if not (self.has_sounded or self._unsent_seconds):
            due += self._voicing.share.penalty
        async with asyncio.timeout(SYNTHESIS_DEADLINE_SECONDS):
            audio = await voice.synthesize(words, self.options.speed, due)
        if not audio.seconds:
            raise ModelError("the voice returned no audio.")
        self._lap("synthesis")
        self._unsent_seconds += audio.seconds
        return audio

    async def _deliver(self) -> None:
        while True:
            line, audio = await self._voiced.get()
            match line:
                case Say(output, text):
                    await self._say(output, text, audio)
                case EndOfOutput():
                    await self._finish_output()
                case ClientCall(call):
                    await self._before_tool(call)
                    self._call_client(Message("assistant", (call,)))
                case Failed():
                    self._fail(line)
                case None:
                    return await self._finish()

    async def _say(self, output: Output, text: str, audio: Audio | None) -> None:
        if audio:
            await self._setting.playout.wait_for_floor()
        self._begin_output(output)
        output.begin_phrase(text, audio.seconds if audio else 0)
        self._emit(events.OutputText(text))
        if audio:
            await self._play(audio)

    def _send(self, chunk: Audio) -> None:
        assert self.output
        is_first = not self.has_sounded
        super()._send(chunk)
        self._unsent_seconds -= chunk.seconds
        self._voicing.listener.echo.note_output(chunk, asyncio.get_running_loop().time())
        if self._stopwatch and is_first:
            self.output.follows_turn = True
            self._stopwatch.lap("turn_wait")
            self._voicing.on_first_sound(self._stopwatch)

    def _lap(self, stage: Stage) -> None:
        if self._stopwatch and not self._unsent_seconds and not self.has_sounded:
            self._stopwatch.lap(stage)
