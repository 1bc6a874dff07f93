"""How a framework's program talks to its test: sound comes in, and JSON lines go out."""

import asyncio
import json
import sys

RATE, CHUNK_SECONDS = 24_000, 0.02
CHUNK_BYTES = round(RATE * CHUNK_SECONDS) * 2


def report(kind, value=None):
    print(json.dumps([kind, value]), flush=True)


async def microphone():
    """In real time, what the test has sent or else silence, until it closes the pipe."""
    loop, reader, unplayed = asyncio.get_running_loop(), asyncio.StreamReader(), bytearray()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)

    async def read():
        while data := await reader.read(2**20):
            unplayed.extend(data)

    reading, due = asyncio.create_task(read()), loop.time()
    while not reading.done():
        size = min(CHUNK_BYTES, len(unplayed) // 2 * 2)
        chunk, unplayed[:size] = bytes(unplayed[:size]), b""
        yield chunk.ljust(CHUNK_BYTES, b"\0")
        due += CHUNK_SECONDS
        await asyncio.sleep(due - loop.time())
