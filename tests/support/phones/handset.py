"""What every simulated phone does: it sends 20 ms of audio, and plays as much, every 20 ms."""

import asyncio
from collections import deque

from antiphon_pipeline.audio.pcm import Decoder, Encoder, Encoding

from ..fake_speech import silence, speech
from ..servers import until
from ..virtual_time import now

FRAME_SECONDS = 0.02
CALLER, DIALLED = "+15550100", "+15550199"


class Handset:
    encoding = Encoding.PCMU

    def __init__(self, client, caller=CALLER, dialled=DIALLED, delay=0.0):
        """With a `delay`, it plays everything that much later than it came."""
        self.client, self.caller, self.dialled, self.delay = client, caller, dialled, delay
        self.heard_seconds, self.clears, self.transfers = 0.0, 0, []
        self.dial_status, self.ending = "answered", None
        self._microphone, self._buffer, self._is_talking = deque(), deque(), False

    async def __aenter__(self):
        self._calling = asyncio.create_task(self._call())
        await until(lambda: self._is_talking or self._calling.done())
        return self

    async def __aexit__(self, *_):
        self._calling.cancel()
        await asyncio.wait([self._calling])
        if not self._calling.cancelled():
            self._calling.result()

    async def say(self, text):
        await self.play(speech(text))

    async def play(self, audio):
        self._microphone.extend(audio.resampled(8000).chunks(FRAME_SECONDS))
        await until(lambda: not self._microphone)

    async def hears(self, seconds):
        await until(lambda: self.heard_seconds >= seconds)

    async def ended(self):
        """Why it ended: `hangup`, `busy` or `transferred`."""
        async with asyncio.timeout(30):
            await asyncio.shield(self._calling)
        return self.ending

    def _receive(self, data):
        audio = Decoder(self.encoding, 8000).decode(data)
        self._buffer.extend((now(), frame) for frame in audio.chunks(FRAME_SECONDS))

    async def _converse(self, reading):
        """Until `reading` ends. What is still in the buffer then is never heard."""
        ticking = asyncio.create_task(self._tick())
        try:
            await reading
        finally:
            self._is_talking = False
            self._buffer.clear()
            ticking.cancel()
            await asyncio.gather(ticking, return_exceptions=True)

    async def _tick(self):
        due, self._is_talking = now(), True
        while True:
            frame = self._microphone.popleft() if self._microphone else silence(FRAME_SECONDS, 8000)
            await self._transmit(Encoder(self.encoding, 8000).encode(frame))
            while self._buffer and isinstance(self._buffer[0][1], str):
                await self._confirm(self._buffer.popleft()[1])
            if self._buffer and self._buffer[0][0] + self.delay <= now():
                frame = self._buffer.popleft()[1]
                self.heard_seconds += frame.seconds * (frame.waveform.std() > 0.01)
            due += FRAME_SECONDS
            await asyncio.sleep(due - now())

    def _mark(self, name):
        self._buffer.append((now(), name))

    def _clear(self):
        """The marks that it held."""
        marks = [entry for _, entry in self._buffer if isinstance(entry, str)]
        self.clears += 1
        self._buffer.clear()
        return marks
