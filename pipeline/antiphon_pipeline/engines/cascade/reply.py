"""One reply: written, synthesized and played at the same time.

It starts work at once, but nobody hears of it and no tool runs until it is released.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace

from antiphon_agents import Agent, Message, ToolCall
from antiphon_agents.errors import first_line
from antiphon_agents.models.base import Usage
from antiphon_agents.tool_loop import ClientCall, Step

from ...audio.pcm import AudioSegment
from ...languages.speakable import speakable
from ...session.events import Failed
from ...session.options import ReplyOptions
from ...session.speech_handle import ReplyContext, SpeechHandle
from ...speech.base import Speech, Voice
from .language import voice_for
from .listener import Listener
from .quota import InferenceQuota
from .stage_timer import Stage, StageTimer
from .synthesis import apology_for, synthesize
from .text_aggregator import EndOfOutput, Line, Say, TextAggregator

AHEAD_SECONDS = 2.5
"""Synthesis stays this far ahead of playout, and no further, since it may never be heard."""
SAFETY_SECONDS = 2.5
"""A phrase is due this long before it plays, which puts it ahead of new turns."""


@dataclass(frozen=True)
class CascadeContext:
    """What a reply asks of its cascade."""

    speech: Speech
    quota: InferenceQuota
    listener: Listener
    on_first_sound: Callable[[StageTimer], None]


@dataclass(frozen=True)
class _Apology:
    text: str


class CascadeReply(SpeechHandle):
    def __init__(
        self,
        context: ReplyContext,
        cascade: CascadeContext,
        steps: AsyncGenerator[Step],
        options: ReplyOptions,
        timer: StageTimer | None = None,
        language: str | None = None,
        usage: Callable[[], Usage] = Usage,
    ) -> None:
        super().__init__(context, options)
        self._cascade, self._timer, self._language = cascade, timer, language
        self._aggregator = TextAggregator(context.speaker, spoken=options.spoken, lap=self._lap)
        self._voiced: asyncio.Queue[tuple[Line | _Apology, AudioSegment | None]] = asyncio.Queue()
        self._unsent_seconds, self._model_usage = 0.0, usage
        self._lap("turn_wait")
        self._writing = self._begin(self._aggregator.write(steps, self._before_tool))
        self._begin(self._synthesize())

    @property
    def usage(self) -> Usage:
        usage = self._model_usage()
        return replace(usage, hit_limit=usage.hit_limit or self._aggregator.is_too_long)

    async def _before_tool(self, call: ToolCall) -> None:
        await self._released.wait()
        tool, listener = self._context.speaker().toolbox.get(call.name), self._cascade.listener
        gate = listener.settled if tool and tool.side_effects else listener.may_speak
        while not gate.is_set():
            await gate.wait()
        self._lap("turn_wait")
        for output in self._aggregator.outputs:
            self._place(output)

    async def _synthesize(self) -> None:
        while line := await self._aggregator.lines.get():
            try:
                audio = await self._speak(line) if isinstance(line, Say) else None
            except Exception as error:
                await self._give_up(error)
                break
            self._voiced.put_nowait((line, audio))
        self._voiced.put_nowait((None, None))

    async def _give_up(self, error: Exception) -> None:
        """No tool is started for a reply that cannot be heard."""
        self._writing.cancel()
        failure = Failed("synthesis_failed", f"Synthesis failed: {first_line(error)}")
        self._voiced.put_nowait((failure, None))
        if (agent := self._context.speaker()).apology:
            speech, has_stalled = self._cascade.speech, isinstance(error, TimeoutError)
            text, audio = await apology_for(
                agent, speech, self._voice(agent), has_stalled=has_stalled
            )
            self._voiced.put_nowait((_Apology(text), audio))

    def _voice(self, agent: Agent) -> Voice:
        return voice_for(agent, self._cascade.speech, self.options.voice, self._language)

    async def _speak(self, line: Say) -> AudioSegment | None:
        agent = line.output.speaker
        voice = self._voice(agent)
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
            due += self._cascade.quota.penalty
        audio = await synthesize(self._cascade.speech, voice, words, self.options.speed, due)
        self._lap("synthesis")
        self._unsent_seconds += audio.seconds
        return audio

    async def _deliver(self) -> None:
        while True:
            line, audio = await self._voiced.get()
            match line:
                case Say(output, text):
                    await self._say(output, text, audio)
                case _Apology(text) if audio:
                    await self._apologize(text, audio)
                case EndOfOutput():
                    await self._finish_output()
                case ClientCall(call):
                    await self._before_tool(call)
                    self._call_client(Message("assistant", (call,)))
                case Failed():
                    self._fail(line)
                case None:
                    return await self._finish()

    def _send(self, chunk: AudioSegment) -> None:
        assert self.output
        is_first = not self.has_sounded
        super()._send(chunk)
        self._unsent_seconds -= chunk.seconds
        self._cascade.listener.echo.note_output(chunk, asyncio.get_running_loop().time())
        if self._timer and is_first:
            self.output.follows_turn = True
            self._timer.lap("turn_wait")
            self._cascade.on_first_sound(self._timer)

    def _lap(self, stage: Stage) -> None:
        if self._timer and not self._unsent_seconds and not self.has_sounded:
            self._timer.lap(stage)
