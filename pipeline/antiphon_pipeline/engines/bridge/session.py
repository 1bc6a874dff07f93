"""The upstream session that goes with an agent and a client's options."""

from collections.abc import Callable

from antiphon_agents import Agent
from antiphon_agents.realtime.upstream import DEFAULT_VOICE, Upstream
from antiphon_agents.realtime.wire import behaviour, transcription

from ...session.options import CallOptions, ReplyOptions
from ...turns.detection import TurnDetection
from .connection import Connection, Json, refusal

Flat = dict[str, object]
"""A session's fields by their dotted paths."""

VOICE, SPEED = "audio.output.voice", "audio.output.speed"
DETECTION, TRANSCRIPTION = "audio.input.turn_detection", "audio.input.transcription"


def wanted_session(agent: Agent, options: CallOptions, upstream: Upstream) -> Flat:
    hints = options.vocabulary, options.transcription_prompt, options.language
    return response_fields(agent, options.reply) | {
        "audio.input.format": options.input_encoding.described,
        TRANSCRIPTION: transcription(agent, upstream, *hints),
        DETECTION: _detection(options.turn_detection),
        "audio.output.format": options.output_encoding.described,
    }


def sound(agent: Agent, options: ReplyOptions) -> Flat:
    return {VOICE: agent.voice or options.voice or DEFAULT_VOICE, SPEED: options.speed}


def response_fields(agent: Agent, options: ReplyOptions) -> Json:
    modalities = ["audio" if options.spoken else "text"]
    return behaviour(agent, options.overrides, spoken=options.spoken) | {
        "output_modalities": modalities
    }


def send_update(send: Callable[..., None], fields: Flat) -> None:
    """A voice goes by itself, so that nothing else is lost if upstream lacks it."""
    if VOICE in fields and len(fields) > 1:
        send_update(send, {path: value for path, value in fields.items() if path != VOICE})
        fields = {VOICE: fields[VOICE]}
    session: Json = {"type": "realtime"}
    for path, value in fields.items():
        *parents, name = path.split(".")
        place = session
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    send("session.update", session=session)


async def begin_session(connection: Connection, upstream: Upstream, fields: Flat) -> Json:
    if (event := await connection.expect("session.created"))["type"] != "error":
        send_update(connection.send, fields)
        event = await connection.expect("session.updated")
    if event["type"] == "error":
        raise refusal(upstream, event)
    return dict(event["session"])


def _detection(detection: TurnDetection | None) -> Json | None:
    """The idle time-out stays with us, since only we know when playout has ended."""
    if not detection:
        return None
    common = {key: getattr(detection, key) for key in ("create_response", "interrupt_response")}
    if detection.silence_ms is None:
        return common | {"type": "semantic_vad", "eagerness": detection.eagerness}
    return common | {
        "type": "server_vad",
        "threshold": detection.threshold,
        "prefix_padding_ms": detection.pre_roll_ms,
        "silence_duration_ms": detection.silence_ms,
    }
