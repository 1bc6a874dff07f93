"""Transcribing an item's audio on a connection of its own, away from the call's input buffer."""

from antiphon_agents.realtime.upstream import Upstream

from ...audio.pcm import AudioSegment, Encoder, Encoding
from . import session
from .connection import open_connection, refusal
from .inputs import send_audio, transcript_timeout


async def transcribe_apart(upstream: Upstream, wanted: session.Flat, audio: AudioSegment) -> str:
    fields = {session.DETECTION: None, session.TRANSCRIPTION: wanted[session.TRANSCRIPTION]}
    async with open_connection(upstream, upstream.url) as connection:
        await session.begin_session(connection, upstream, fields)
        encoder = Encoder(Encoding.PCM)
        send_audio(connection.send, encoder.encode(audio) + encoder.flush())
        connection.send("input_audio_buffer.commit")
        ends = (
            f"conversation.item.input_audio_transcription.{end}" for end in ("completed", "failed")
        )
        event = await connection.expect(*ends, seconds=transcript_timeout(audio.seconds))
        if "error" in event:
            raise refusal(upstream, event)
        return str(event.get("transcript", "")).strip()
