"""Transcribing an item's audio on a connection of its own, away from the call's input buffer."""

import base64

from antiphon_agents.realtime.upstream import Upstream

from ..audio import Audio, Encoder, Encoding
from . import session
from .connection import open_connection, refusal
from .inputs import LONGEST_APPEND_SECONDS

DEADLINE_SECONDS = 30


async def transcribe_apart(upstream: Upstream, wanted: session.Flat, audio: Audio) -> str:
    fields = {session.DETECTION: None, session.TRANSCRIPTION: wanted[session.TRANSCRIPTION]}
    async with open_connection(upstream, upstream.url) as connection:
        await session.begin_session(connection, upstream, fields)
        encoder = Encoder(Encoding.PCM)
        for piece in audio.chunks(LONGEST_APPEND_SECONDS):
            data = base64.b64encode(encoder.encode(piece)).decode()
            connection.send("input_audio_buffer.append", audio=data)
        connection.send("input_audio_buffer.commit")
        done = "conversation.item.input_audio_transcription.completed"
        if (event := await connection.expect(done, DEADLINE_SECONDS))["type"] == "error":
            raise refusal(upstream, event)
        return str(event.get("transcript", "")).strip()
