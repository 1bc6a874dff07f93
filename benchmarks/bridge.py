"""What the bridge adds to a chunk of audio: python -m benchmarks.bridge [CALLS ...]

The callers and the upstream server share this process, and so a clock. Each chunk carries the time
at which it was sent. The same calls are made straight to upstream and through the gateway.
"""

import asyncio
import base64
import gc
import itertools
import random
import struct
import sys
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np
import websockets
from pydantic_core import from_json, to_json

from . import servers, wires

SECONDS, SETTLE_SECONDS = 20, 4
TURN_SECONDS, REPLY_SECONDS = 8, 4
BYTES_PER_MS = 48
STAMP = struct.Struct("<4sd")
MARK = b"sent"
MEDIAN_MS, P99_MS = 5, 25

Socket = websockets.ClientConnection | websockets.ServerConnection


class Trial:
    def __init__(self, chunk_ms: int) -> None:
        self.delays: dict[str, list[float]] = {"in": [], "out": []}
        self.longest_wait = 0.0
        """To be let in, in seconds."""
        self._chunk_ms, self._ids = chunk_ms, map(str, itertools.count())
        self._padding = base64.b64encode(bytes(chunk_ms * BYTES_PER_MS - STAMP.size)).decode()

    async def measure(self, url: str, calls: int) -> dict[str, np.ndarray]:
        """The median and the 99th percentile in each direction, in ms."""
        self.longest_wait = 0
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._call(url)) for _ in range(calls)]
            await asyncio.sleep(SETTLE_SECONDS)
            self.delays = {"in": [], "out": []}
            await asyncio.sleep(SECONDS)
            found = {way: np.percentile(each, [50, 99]) * 1000 for way, each in self.delays.items()}
            for task in tasks:
                task.cancel()
        await asyncio.sleep(SETTLE_SECONDS)
        return found

    async def upstream(self, socket: Socket) -> None:
        await _send(socket, "session.created", session={})
        answering = asyncio.create_task(self._answer(socket))
        with suppress(websockets.ConnectionClosed):
            async for text in socket:
                if (event := from_json(text))["type"] == "session.update":
                    await _send(socket, "session.updated", session={})
                self._note("in", event.get("audio", ""))
        answering.cancel()

    async def _call(self, url: str) -> None:
        async def speak() -> None:
            async for chunk in self._chunks(3600):
                await _send(socket, "input_audio_buffer.append", audio=chunk)

        await asyncio.sleep(random.uniform(0, SETTLE_SECONDS / 2))
        options = {"additional_headers": wires.HEADERS, "proxy": None, "compression": None}
        dialled, dialling = time.perf_counter(), websockets.connect(url, open_timeout=60, **options)
        async with dialling as socket, asyncio.TaskGroup() as group:
            self.longest_wait = max(self.longest_wait, time.perf_counter() - dialled)
            group.create_task(speak())
            async for text in socket:
                if (event := from_json(text))["type"] == "response.output_audio.delta":
                    self._note("out", event["delta"])

    async def _answer(self, socket: Socket) -> None:
        """In real time, since the gateway holds back audio that comes early."""
        await asyncio.sleep(random.uniform(0.5, TURN_SECONDS))
        with suppress(websockets.ConnectionClosed):
            while True:
                turn, item, response = itertools.islice(self._ids, 3)
                await _send(socket, "input_audio_buffer.committed", item_id=turn)
                done = "conversation.item.input_audio_transcription.completed"
                await _send(socket, done, item_id=turn, transcript="Where is my order?")
                await _send(socket, "response.created", response={"id": response})
                place, message = {"response_id": response}, {"type": "message", "id": item}
                await _send(socket, "response.output_item.added", **place, item=message)
                await _send(
                    socket, "response.output_audio_transcript.delta", **place, delta="Here."
                )
                async for chunk in self._chunks(REPLY_SECONDS):
                    await _send(socket, "response.output_audio.delta", **place, delta=chunk)
                await _send(
                    socket, "response.done", response={"id": response, "status": "completed"}
                )
                await asyncio.sleep(TURN_SECONDS - REPLY_SECONDS)

    async def _chunks(self, seconds: int) -> AsyncIterator[str]:
        began = time.perf_counter()
        for ms in range(0, seconds * 1000, self._chunk_ms):
            await asyncio.sleep(began + ms / 1000 - time.perf_counter())
            yield base64.b64encode(STAMP.pack(MARK, time.perf_counter())).decode() + self._padding

    def _note(self, way: str, chunk: str) -> None:
        if (head := base64.b64decode(chunk[: STAMP.size * 4 // 3])).startswith(MARK):
            self.delays[way].append(time.perf_counter() - STAMP.unpack(head)[1])


async def _send(socket: Socket, kind: str, **fields: object) -> None:
    await socket.send(to_json({"type": kind, **fields}), text=True)


async def main(counts: list[int]) -> None:
    servers.RESULTS.mkdir(exist_ok=True)
    gc.freeze()
    print("| Chunk | Calls | In: median, p99 | Out: median, p99 | Holds | Memory | Wait | Stolen |")
    print("|---|---|---|---|---|---|---|---|")
    for chunk_ms in (100, 20):
        trial = Trial(chunk_ms)
        async with websockets.serve(trial.upstream, "127.0.0.1", 0, compression=None) as upstream:
            url = f"ws://127.0.0.1:{upstream.sockets[0].getsockname()[1]}/"
            async with (
                servers.scripted_model() as (_, llm_url),
                servers.antiphon(llm_url, engine="bridge", upstream_url=url) as server,
            ):
                for calls in counts:
                    stolen = servers.Stolen()
                    straight = await trial.measure(url, calls)
                    bridged = await trial.measure(
                        f"ws://127.0.0.1:{server.port}/v1/realtime", calls
                    )
                    added = [bridged[way] - straight[way] for way in straight]
                    holds = all(median < MEDIAN_MS and p99 < P99_MS for median, p99 in added)
                    cells = " | ".join(f"{median:.1f}, {p99:.1f} ms" for median, p99 in added)
                    verdict = f"{'yes' if holds else 'no'} | {server.resident_megabytes:.0f} MB"
                    cells += f" | {verdict} | {trial.longest_wait:.1f} s | {stolen}"
                    print(f"| {chunk_ms} ms | {calls} | {cells} |", flush=True)
                    if min(median for median, _ in added) > 4 * MEDIAN_MS:
                        break


if __name__ == "__main__":
    asyncio.run(main([*map(int, sys.argv[1:])] or [25, 50, 75, 100, 125, 150, 200]))
