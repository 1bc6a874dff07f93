"""More callers than the machine can serve: python -m benchmarks.overload [QUEUE_SECONDS ...]

A caller comes every second and a half, takes five turns and leaves. One who is refused stays away.
"""

import asyncio
import os
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from websockets import ConnectionClosed, InvalidStatus

from antiphon_gateway.limits import Limits

from . import scenes, servers, wires
from .clips import Clip, read_clips

CALLERS, TURNS, APART_SECONDS = 80, 5, 1.5


async def rush(port: int, clips: Sequence[Clip]) -> str:
    async def converse(number: int) -> None:
        await asyncio.sleep(number * APART_SECONDS)
        try:
            async with wires.antiphon_websocket(port) as caller:
                present.add(number)
                crowds.append(len(present))
                for clip in random.Random(number).choices(clips, k=TURNS):
                    turn = await scenes.speak(caller, clip)
                    waits.append(turn.latency or scenes.PATIENCE_SECONDS)
                    await caller.ear.silence(scenes.END_OF_REPLY_SECONDS)
                gaps.extend(caller.ear.gaps)
                finished.append(number)
        except* (InvalidStatus, TimeoutError, ConnectionClosed):
            pass  # refused, or dropped
        present.discard(number)

    present, crowds, finished, waits, gaps = set(), [], [], [], []
    await asyncio.gather(*map(converse, range(CALLERS)))
    median, p90 = np.percentile(waits, [50, 90]) * 1000
    calls = f"{len(crowds)} of {CALLERS} | {len(crowds) - len(finished)} | {max(crowds)}"
    return f"{calls} | {median:.0f} ms | {p90:.0f} ms | {len(gaps)}"


async def main(limits: list[float]) -> None:
    clips = read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"]))
    clips = [clip for clip in clips if clip.kind == "utterance" and clip.language == "en"]
    servers.RESULTS.mkdir(exist_ok=True)
    print("| Queue limit | Let in | Dropped | Most at once | Median | p90 | Gaps |")
    print("|---|---|---|---|---|---|---|")
    for seconds in limits:
        async with (
            servers.scripted_model() as (_, url),
            servers.antiphon(url, max_queue_seconds=str(seconds)) as server,
        ):
            print(f"| {seconds:g} s | {await rush(server.port, clips)} |", flush=True)


asyncio.run(main([*map(float, sys.argv[1:])] or [Limits().max_queue_seconds, 1000]))
