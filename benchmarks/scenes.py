"""What a caller does, and what they note."""

import asyncio
import itertools
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import dataclass, field

import numpy as np

from .caller import Caller, now
from .clips import Clip
from .scripted_model import ScriptedModel
from .servers import Server
from .wires import Dial

PATIENCE_SECONDS = 8
END_OF_REPLY_SECONDS = 1.0
BARGE_IN_AFTER_SECONDS = 1.0
ONSET_SHARE = 0.1
"""Of the clip's peak."""


@dataclass
class Turn:
    clip: str
    latency: float | None
    """None if no answer came."""
    early_at: list[float]
    """When, in the clip, a reply began although the caller had not finished."""
    transcript: str = ""
    model_calls: int = 0
    answers: int = 0
    stages_ms: dict[str, int] = field(default_factory=dict)


async def speak(caller: Caller, clip: Clip) -> Turn:
    began = caller.say(clip.audio)
    ended = began + (clip.last_sound or clip.audio.seconds)
    answered = await caller.ear.next_sound(ended, PATIENCE_SECONDS)
    early = [sound.start - began for sound in caller.ear.sounds if began < sound.start <= ended]
    stages = caller.timings[-1] if answered and caller.timings else {}
    return Turn(clip.name, answered and answered - ended, early, stages_ms=stages)


async def one_turn(dial: Dial, clip: Clip, model: ScriptedModel, *, to_end: bool = False) -> Turn:
    """In a call of its own. With `to_end`, the caller waits to see if a second answer comes."""
    model.requests.clear()
    async with dial() as caller:
        turn = await speak(caller, clip)
        if to_end:
            await caller.ear.silence(3)
        turn.answers = len(caller.ear.sounds) - len(turn.early_at)
        turn.transcript, turn.model_calls = model.last_transcript, len(model.requests)
    await asyncio.sleep(0.5)  # for the server to finish work that is under way
    return turn


async def is_answered(dial: Dial, noise: Clip) -> bool:
    async with dial() as caller:
        began = caller.say(noise.audio)
        return bool(await caller.ear.next_sound(began, noise.audio.seconds + 4))


async def barge_in(dial: Dial, question: Clip, interruption: Clip) -> float | None:
    """Seconds from the caller's onset to the last of our sound."""
    async with dial() as caller:
        if (await speak(caller, question)).latency is None:
            return None
        await asyncio.sleep(caller.ear.sounds[-1].start + BARGE_IN_AFTER_SECONDS - now())
        levels = np.abs(interruption.audio.waveform)
        lead_in = np.argmax(levels > levels.max() * ONSET_SHARE) / interruption.audio.rate
        onset = caller.say(interruption.audio) + float(lead_in)
        await asyncio.sleep(onset + 1.5 - now())
        return max(0, [sound for sound in caller.ear.sounds if sound.start < onset][-1].end - onset)


async def conversations(
    dial: Dial, clips: Sequence[Clip], callers: int, turns_each: int
) -> tuple[list[Turn], list[float]]:
    """The turns, and the gaps in playout. Each caller hears a reply out, and then speaks again."""

    async def converse(seed: int) -> None:
        chance = random.Random(seed)
        await asyncio.sleep(chance.uniform(0, 10))
        async with dial() as caller:
            for clip in chance.choices(clips, k=turns_each):
                turns.append(await speak(caller, clip))
                await caller.ear.silence(END_OF_REPLY_SECONDS)
            gaps.extend(caller.ear.gaps)

    turns: list[Turn] = []
    gaps: list[float] = []
    await asyncio.gather(*map(converse, range(callers)))
    return turns, gaps


async def beside_background(
    dial: Dial, clips: Sequence[Clip], background: Sequence[Clip], model: ScriptedModel
) -> list[Turn]:
    """Clean turns, while four other calls carry the background without a break."""

    async def play_on(seed: int) -> None:
        async with dial() as caller:
            for clip in itertools.cycle(random.Random(seed).sample(background, len(background))):
                await asyncio.sleep(caller.say(clip.audio) - now())

    async with asyncio.TaskGroup() as group:
        neighbours = [group.create_task(play_on(seed)) for seed in range(4)]
        await asyncio.sleep(10)
        turns = [await one_turn(dial, clip, model) for clip in clips]
        for neighbour in neighbours:
            neighbour.cancel()
    return turns


async def megabytes_per_call(server: Server, dial: Dial, clip: Clip, calls: int) -> float:
    """Every call takes a turn and stays open. The first few only warm the server up."""

    async def add_calls(count: int) -> float:
        for _ in range(count):
            await speak(await stack.enter_async_context(dial()), clip)
        return server.resident_megabytes

    async with AsyncExitStack() as stack:
        before = await add_calls(4)
        return (await add_calls(calls) - before) / calls


async def slowdown(
    dial: Dial, clips: Sequence[Clip], other_work: Callable[[], AbstractAsyncContextManager[None]]
) -> str:
    """Each clip is spoken with and without, in alternating order."""
    waits: dict[bool, list[float]] = {False: [], True: []}
    for index, clip in enumerate(clips):
        for is_busy in (True, False) if index % 2 else (False, True):
            async with other_work() if is_busy else nullcontext(), dial() as caller:
                turn = await speak(caller, clip)
            waits[is_busy].append((turn.latency or PATIENCE_SECONDS) * 1000)
            await asyncio.sleep(1)
    alone, beside = np.median(waits[False]), np.median(waits[True])
    return f"median of {len(clips)}: {beside:.0f} ms; alone {alone:.0f} ms; {beside / alone:.2f}x"
