"""Whether memory, threads and descriptors level off: python -m benchmarks.soak [CALLS]

Each caller says one word to the real speech models, and hangs up as the answer begins. Linux only.
"""

import asyncio
import itertools
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import phone_wires, scenes, servers, wires
from .clips import Clip, read_clips

AT_ONCE, ROUNDS = 10, 10
REST_SECONDS = 12
"""For idle threads and connections to end."""


async def make_calls(calls: Iterator[tuple[wires.Dial, Clip]]) -> int:
    """Returns how many were answered."""
    answered = 0
    for dial, clip in calls:
        async with dial() as caller:
            answered += (await scenes.speak(caller, clip)).latency is not None
    return answered


def holdings(server: servers.Server) -> str:
    own = Path(f"/proc/{server.process_id}")
    threads, descriptors = (len([*(own / kind).iterdir()]) for kind in ("task", "fd"))
    return f"{server.resident_megabytes:.0f} MB | {threads} | {descriptors}"


async def main(total: int) -> None:
    clips = [c for c in read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"])) if c.kind == "short"]
    settings, sip_port, socket_port = phone_wires.open_lines()
    servers.RESULTS.mkdir(exist_ok=True)
    async with servers.scripted_model() as (_, url), servers.antiphon(url, **settings) as server:
        dials = [
            partial(wires.antiphon_websocket, server.port),
            partial(wires.antiphon_webrtc, server.port),
            partial(wires.antiphon_webrtc, server.port, offers_video=True),
            partial(phone_wires.twilio, server.port),
            partial(phone_wires.audiosocket, socket_port),
            partial(phone_wires.sip, sip_port),
        ]
        calls, each = zip(itertools.cycle(dials), itertools.cycle(clips)), total // ROUNDS
        print("| Calls | Answered | Memory | Threads | Descriptors |\n|---|---|---|---|---|")
        print(f"| 0 | | {holdings(server)} |", flush=True)
        for done in range(each, total + 1, each):
            share = itertools.islice(calls, each)
            answered = sum(await asyncio.gather(*(make_calls(share) for _ in range(AT_ONCE))))
            await asyncio.sleep(REST_SECONDS)
            print(f"| {done} | {answered} of {each} | {holdings(server)} |", flush=True)


asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
