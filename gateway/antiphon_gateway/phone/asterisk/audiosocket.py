"""Asterisk's AudioSocket: frames over plain TCP, which it plays as they come."""

import asyncio
import logging
import struct
import uuid
from contextlib import closing, suppress

from antiphon_agents import StorageError
from antiphon_pipeline.audio.pcm import Encoding

from ...network import is_allowed, write_or_drop
from ...realtime.call import until_one_ends
from ..line import Line, LineFault
from ..router import Busy
from ..steps import Steps, Stream

logger = logging.getLogger(__name__)

HEADER = struct.Struct("!BH")
HANG_UP, CALL_ID, DIGIT, ERROR, AUDIO = 0x00, 0x01, 0x03, 0xFF, 0x10
RATES = dict(enumerate((8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000), AUDIO))
START_SECONDS = 5
LARGEST_BACKLOG_BYTES = 2**18
GONE = (asyncio.IncompleteReadError, OSError)


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    kind, length = HEADER.unpack(await reader.readexactly(HEADER.size))
    return kind, await reader.readexactly(length)


def _write_frame(writer: asyncio.StreamWriter, kind: int, payload: bytes) -> None:
    write_or_drop(writer, HEADER.pack(kind, len(payload)) + payload, LARGEST_BACKLOG_BYTES)


class AudioSocketLine(Line):
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, can_transfer: bool
    ) -> None:
        super().__init__(can_transfer=can_transfer)
        self._reader, self._writer, self._kind = reader, writer, AUDIO
        self.use(Encoding.PCM, RATES[AUDIO])

    async def run(self) -> None:
        await until_one_ends(self._read(), self._send_steadily(self._write))

    async def _read(self) -> None:
        with suppress(*GONE):
            while (frame := await _read_frame(self._reader))[0] not in (HANG_UP, ERROR):
                (kind, payload), self.alive_at = frame, self._clock()
                if kind in RATES:
                    if kind != self._kind:
                        self._kind = kind
                        self.use(Encoding.PCM, RATES[kind])
                    await self._hear(payload)
                elif kind == DIGIT:
                    self.on_key(payload.decode("latin-1"))
                else:
                    raise LineFault(f"AudioSocket sent a frame of the unknown type {kind:#04x}")

    def _write(self, frame: bytes) -> None:
        _write_frame(self._writer, self._kind, frame)


async def serve_audiosocket(
    steps: Steps, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    address, phone_router = (writer.get_extra_info("peername") or "?")[0], steps.phone_router
    with closing(writer), suppress(Busy, StorageError, *GONE):
        if not is_allowed(address, phone_router.settings.audiosocket_allow):
            return logger.warning("%s is not in ANTIPHON_AUDIOSOCKET_ALLOW.", address)
        async with asyncio.timeout(START_SECONDS):
            kind, payload = await _read_frame(reader)
        if kind != CALL_ID or len(payload) != 16:
            return logger.warning("An AudioSocket call from %s did not begin with a UUID.", address)
        stream = await steps.redeem(str(uuid.UUID(bytes=payload))) or Stream(
            phone_router.visit("", "")
        )
        try:
            await steps.hold(
                stream, AudioSocketLine(reader, writer, can_transfer=bool(stream.call_key))
            )
        finally:
            _write_frame(writer, HANG_UP, b"")
    return None
