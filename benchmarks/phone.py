"""Reply time and word errors by phone, against WebSocket: python -m benchmarks.phone

Each clip is spoken on every line, in a call of its own and in a rotating order.
"""

import asyncio
import os
import random
from functools import partial
from pathlib import Path

import numpy as np

from . import phone_wires, scenes, servers, wires
from .clips import read_clips
from .words import word_errors, words


async def main() -> None:
    clips = read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"]))
    clips = [clip for clip in clips if clip.kind == "utterance" and clip.language == "en"][::2]
    settings, sip_port, socket_port = phone_wires.open_lines()
    servers.RESULTS.mkdir(exist_ok=True)
    random.seed(0)
    async with (
        servers.scripted_model() as (model, url),
        servers.antiphon(url, **settings) as server,
    ):
        lines = {
            "WebSocket": partial(wires.antiphon_websocket, server.port),
            "Twilio": partial(phone_wires.twilio, server.port),
            "AudioSocket": partial(phone_wires.audiosocket, socket_port),
            "SIP": partial(phone_wires.sip, sip_port),
            "SIP, 5% lost and 5% late": partial(phone_wires.sip, sip_port, 0.05),
        }
        turns: dict[str, list[scenes.Turn]] = {name: [] for name in lines}
        for index, clip in enumerate(clips):
            for name in np.roll(list(lines), index):
                turns[name].append(await scenes.one_turn(lines[name], clip, model))
    waits = {
        name: np.array([(turn.latency or scenes.PATIENCE_SECONDS) * 1000 for turn in each])
        for name, each in turns.items()
    }
    texts = [clip.text or "" for clip in clips]
    count = sum(len(words(text)) for text in texts)
    print(f"{len(clips)} clips, {count} words")
    print(
        "| Line | Median | p90 | Median difference on a clip | Word errors |\n|---|---|---|---|---|"
    )
    for name, each in turns.items():
        errors = sum(word_errors(a, b.transcript) for a, b in zip(texts, each, strict=True) if a)
        median, p90 = np.percentile(waits[name], [50, 90])
        added = np.median(waits[name] - waits["WebSocket"])
        print(
            f"| {name} | {median:.0f} ms | {p90:.0f} ms | {added:+.0f} ms | {errors / count:.1%} |"
        )


asyncio.run(main())
