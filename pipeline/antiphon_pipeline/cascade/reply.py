"""One reply: written, synthesized and played at the same time.

It starts work at once, but nobody hears of it and no tool runs until it is released.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from antiphon_agents import Agent, Message, ModelError, Thread, ToolCall
from antiphon_agents.errors import first_line
from antiphon_agents.messages import new_id
from antiphon_agents.tool_loop import ClientCall, Step

from .. import events
from ..audio import Audio
from ..events import Emit, Failed, Outcome
from ..options import ReplyOptions
from ..playout import Playout
from ..speakable import speakable
from ..speech.base import Speech
from ..tasks import Tasks
from .language import voice_for
from .listener import Listener
from .output import Output
from .recordings import Recordings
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
class Setting:
    """What the replies of one call share."""

    speaker: Callable[[], Agent]
    thread: Thread
    speech: Speech
    share: Share
    listener: Listener
    playout: Playout
    recordings: Recordings
    tasks: Tasks
    emit: Emit
    on_first_sound: Callable[[Stopwatch], None]
    on_end: Callable[["Reply", Outcome], None]


class Reply:
    def __init__(
        self,
        setting: Setting,
        steps: AsyncGenerator[Step],
        options: ReplyOptions,
        stopwatch: Stopwatch | None = None,
        language: str | None = None,
    ) -> None:
        self.id = new_id("resp")
        self.options = options
        self.output: Output | None = None
        """The message that is being delivered."""
        self.has_sounded = False
        self._setting, self._stopwatch = setting, stopwatch
        self._language = language
        self._script = Script(setting.speaker, spoken=options.spoken, lap=self._lap)
        self._voiced: asyncio.Queue[tuple[Line, Audio | None]] = asyncio.Queue()
        self._unsent_seconds = 0.0
        self._released = asyncio.Event()
        self._failure: Failed | None = None
        self._placed: set[Output] = set()
        self._delivered: set[Output] = set()
        self._lap("turn_wait")
        self._tasks = [
            setting.tasks.create_task(self._script.write(steps, self._before_tool)),
            setting.tasks.create_task(self._synthesize()),
        ]

    @property
    def outputs(self) -> list[Output]:
        return [output for output in self._script.outputs if output in self._delivered]

    def release(self) -> None:
        self._setting.emit(events.ReplyStarted(self.id, self.options))
        self._released.set()
        self._tasks.append(self._setting.tasks.create_task(self._deliver()))

    def discard(self) -> None:
        for task in self._tasks:
            task.cancel()

    def end(self, outcome: Outcome) -> None:
        """Takes effect at once: nothing of this reply is emitted afterwards."""
        self.discard()
        if output := self.output:
            heard = max(0.0, output.sent_seconds - self._setting.playout.unheard_seconds)
            self._end_output(output, output.cut(heard))
        for unheard in self._placed - self._delivered:
            self._setting.thread.remove(unheard.id)
        self._setting.emit(events.ReplyEnded(outcome, self._script.usage, self._failure))
        self._setting.on_end(self, outcome)

    async def _before_tool(self, call: ToolCall) -> None:
        await self._released.wait()
        tool, listener = self._setting.speaker().toolbox.get(call.name), self._setting.listener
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
                logger.error("Synthesis failed: %s", first_line(error))
                failure = Failed("synthesis_failed", f"Synthesis failed: {first_line(error)}")
                self._voiced.put_nowait((failure, None))
                break
            self._voiced.put_nowait((line, audio))
        self._voiced.put_nowait((None, None))

    async def _speak(self, line: Say) -> Audio | None:
        agent = line.output.speaker
        voice = voice_for(agent, self._setting.speech, self.options.voice, self._language)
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
            due += self._setting.share.penalty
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
                case EndOfOutput() if self.output:
                    await self._setting.playout.drain()
                    self._end_output(self.output, self.output.whole())
                case ClientCall(call):
                    await self._before_tool(call)
                    message = Message("assistant", (call,))
                    self._setting.thread.add(message)
                    self._setting.emit(events.ClientToolCalled(message))
                case Failed():
                    self._failure = self._failure or line
                    self._setting.emit(line)
                case None:
                    await self._setting.playout.drain()
                    complete = Outcome.HIT_LIMIT if self._script.usage.hit_limit else None
                    return self.end(
                        Outcome.FAILED if self._failure else complete or Outcome.COMPLETED
                    )

    async def _say(self, output: Output, text: str, audio: Audio | None) -> None:
        setting = self._setting
        if audio:
            await setting.listener.may_speak.wait()
        if output is not self.output:
            self.output = output
            self._place(output)
            self._delivered.add(output)
            setting.emit(events.OutputStarted(output.id))
        output.begin_phrase(text, audio.seconds if audio else 0)
        setting.emit(events.OutputText(text))
        if audio:
            setting.recordings.add(output.id, audio)
            await setting.playout.play(audio, self._send)

    def _send(self, chunk: Audio) -> None:
        assert self.output
        self.output.sent_seconds += chunk.seconds
        self._unsent_seconds -= chunk.seconds
        self._setting.emit(events.OutputAudio(chunk))
        self._setting.listener.echo.note_output(chunk, asyncio.get_running_loop().time())
        if self._stopwatch and not self.has_sounded:
            self.output.follows_turn = True
            self._stopwatch.lap("turn_wait")
            self._setting.on_first_sound(self._stopwatch)
        self.has_sounded = True

    def _place(self, output: Output) -> None:
        """Give the message its place in the thread, ahead of anything that happens meanwhile."""
        if output not in self._placed:
            self._placed.add(output)
            self._setting.thread.add(output.blank)

    def _end_output(self, output: Output, heard: Message) -> None:
        self.output = None
        self._setting.thread.replace(heard)
        self._setting.emit(events.OutputEnded(heard, round(output.heard_seconds * 1000)))

    def _lap(self, stage: Stage) -> None:
        if self._stopwatch and not self._unsent_seconds and not self.has_sounded:
            self._stopwatch.lap(stage)
