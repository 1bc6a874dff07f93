"""More callers than the machine can serve: python -m benchmarks.overload [LIMITS ...]

Each caller takes five turns and leaves. One who is refused stays away.
Each argument is one trial, such as max_calls=4 or max_load=0.6,max_queue_seconds=0.1.
"""

import argparse
import asyncio
import os
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from websockets import ConnectionClosed, InvalidStatus

from antiphon_gateway.limits import Limits

from . import scenes, servers, wires
from .clips import Clip, read_clips

CALLERS, TURNS = 80, 5


async def rush(port: int, clips: Sequence[Clip], apart_seconds: float) -> str:
    async def converse(number: int) -> None:
        await asyncio.sleep(number * apart_seconds)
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


async def main(trials: list[str], apart_seconds: float) -> None:
    clips = read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"]))
    clips = [clip for clip in clips if clip.kind == "utterance" and clip.language == "en"]
    servers.RESULTS.mkdir(exist_ok=True)
    print("| Limits | Let in | Dropped | Most at once | Median | p90 | Gaps | Stolen |")
    print("|---|---|---|---|---|---|---|---|")
    for trial in trials:
        limits = dict(each.split("=") for each in trial.split(",") if each)
        async with servers.scripted_model() as (_, url), servers.antiphon(url, **limits) as server:
            stolen, row = servers.Stolen(), await rush(server.port, clips, apart_seconds)
            print(f"| {trial or 'none'} | {row} | {stolen} |", flush=True)


if __name__ == "__main__":
    usual = Limits().model_dump(include={"max_queue_seconds", "max_load"})
    with_and_without = [",".join(f"{name}={value}" for name, value in usual.items()), ""]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("limits", nargs="*", default=with_and_without)
    parser.add_argument("--apart", type=float, default=1.5, help="seconds between callers")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.limits, arguments.apart))
