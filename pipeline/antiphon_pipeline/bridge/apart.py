"""Transcribing an item's audio on a connection of its own, away from the call's input buffer."""

from antiphon_agents.realtime.upstream import Upstream

from ..audio import Audio, Encoder, Encoding
from . import session
from .connection import open_connection, refusal
from .inputs import send_audio

DEADLINE_SECONDS = 30


async def transcribe_apart(upstream: Upstream, wanted: session.Flat, audio: Audio) -> str:
    fields = {session.DETECTION: None, session.TRANSCRIPTION: wanted[session.TRANSCRIPTION]}
    async with open_connection(upstream, upstream.url) as connection:
        await session.begin_session(connection, upstream, fields)
        encoder = Encoder(Encoding.PCM)
        send_audio(connection.send, encoder.encode(audio) + encoder.flush())
        connection.send("input_audio_buffer.commit")
        ends = (
            f"conversation.item.input_audio_transcription.{end}" for end in ("completed", "failed")
        )
        if "error" in (event := await connection.expect(*ends, seconds=DEADLINE_SECONDS)):
            raise refusal(upstream, event)
        return str(event.get("transcript", "")).strip()
