"""Replies in a call while a long file is being transcribed: python -m benchmarks.upload"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx2

from antiphon_pipeline.audio.files import SoundWriter
from antiphon_pipeline.audio.pcm import AudioSegment, join

from . import scenes, servers, wires
from .clips import RATE, read_clips

COPIES = 3


@asynccontextmanager
async def uploading(port: int, file: bytes) -> AsyncIterator[None]:
    url, form = f"http://127.0.0.1:{port}/v1/audio/transcriptions", {"stream": "true"}
    async with (
        httpx2.AsyncClient(headers=wires.HEADERS, trust_env=False, timeout=60) as http,
        http.stream("POST", url, files={"file": file}, data=form) as response,
    ):
        lines = response.raise_for_status().aiter_lines()
        while "delta" not in await anext(lines):
            pass
        yield


async def main() -> None:
    clips = read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"]))
    clips = [clip for clip in clips if clip.kind == "utterance" and clip.language == "en"]
    sound = AudioSegment(join(clip.audio.samples for clip in clips * COPIES), RATE)
    writer = SoundWriter("mp3", RATE)
    file = writer.write(sound) + writer.finish()
    servers.RESULTS.mkdir(exist_ok=True)
    async with servers.scripted_model() as (_, url), servers.antiphon(url) as server:
        dial = partial(wires.antiphon_websocket, server.port)
        result = await scenes.slowdown(dial, clips[::2], partial(uploading, server.port, file))
    print(f"Beside a file of {sound.seconds / 60:.0f} minutes: {result}")


asyncio.run(main())
