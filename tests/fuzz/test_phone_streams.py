"""What carriers and Asterisk send during a call. Nothing here opens a socket."""

import asyncio
import base64
import json
import struct
from contextlib import suppress
from unittest.mock import AsyncMock, Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon_gateway.phone.asterisk.audiosocket import AUDIO, DIGIT, RATES, AudioSocketLine
from antiphon_gateway.phone.asterisk.chan_websocket import ChannelLine
from antiphon_gateway.phone.carriers.plivo import Plivo
from antiphon_gateway.phone.carriers.stream import CarrierLine
from antiphon_gateway.phone.carriers.telnyx import Telnyx
from antiphon_gateway.phone.carriers.twilio import Twilio
from antiphon_gateway.phone.line import LineFault
from tests.support.fake_speech import tone

from .inputs import chunked, mutated, one_of, run, seeded, spliced, unicode_texts

FRAME = b"\x10" * 160
MULAW = {"encoding": "audio/x-mulaw"}
START = {"streamSid": "s", "streamId": "s", "mediaFormat": MULAW, "media_format": MULAW}
PAYLOAD = base64.b64encode(FRAME).decode()
CARRIER_EVENTS = [
    {"event": "start", "start": START},
    {"event": "media", "media": {"track": "inbound", "chunk": "1", "payload": PAYLOAD}},
    {"event": "mark", "mark": {"name": "1"}},
    {"event": "playedStream", "name": "1"},
    {"event": "error", "payload": {"code": 1}},
    {"event": "dtmf", "dtmf": {"digit": "5"}},
]
CHANNEL_EVENTS = [
    {"event": "MEDIA_START", "format": "ulaw"},
    {"event": "MEDIA_MARK_PROCESSED", "correlation_id": "1"},
    {"event": "DTMF_END", "digit": "5"},
]
PLAIN_EVENTS = one_of("MEDIA_START connection_id:a format:slin16", "DTMF_END digit:5")
PIECES = unicode_texts(*'{}[]",: ', most=2)


def damaged(events):
    valid = one_of(*events)
    return mutated(valid).map(json.dumps) | spliced(valid.map(json.dumps), PIECES)


async def check_line(create_line, messages, events):
    """After `messages`, a line that has not given up still takes keys and plays audio."""
    inbox, keys = asyncio.Queue(), []
    for message in [*messages, json.dumps(events[0]), json.dumps(events[-1])]:
        kind = "text" if isinstance(message, str) else "bytes"
        inbox.put_nowait({"type": "websocket.receive", kind: message})
    socket = Mock(scope={}, receive=inbox.get, accept=AsyncMock())
    socket.send_text = socket.send_bytes = sent = AsyncMock()
    line = create_line(socket)
    line.on_key = keys.append
    with suppress(LineFault):
        await line.start()
        line.play(tone(440, 0.1))
        asyncio.get_running_loop().call_later(1, inbox.put_nowait, {"type": "websocket.disconnect"})
        await line.run()
        assert keys[-1] == "5"
        assert sent.called
        assert (await line.inbox.get()).seconds


@pytest.mark.parametrize("carrier", [Twilio, Telnyx, Plivo])
@seeded(25)
@given(st.lists(damaged(CARRIER_EVENTS) | one_of(*CARRIER_EVENTS).map(json.dumps), max_size=4))
def test_a_carriers_line_outlasts_malformed_messages(carrier, messages):
    run(check_line(lambda socket: CarrierLine(socket, carrier()), messages, CARRIER_EVENTS))


@seeded()
@given(st.lists(damaged(CHANNEL_EVENTS) | spliced(PLAIN_EVENTS, PIECES) | st.binary(), max_size=4))
def test_asterisks_channel_outlasts_malformed_messages(messages):
    run(
        check_line(lambda socket: ChannelLine(socket, can_transfer=False), messages, CHANNEL_EVENTS)
    )


async def read_audiosocket(chunks):
    """The samples, the keys, and whether it ended in a fault."""
    reader, heard, keys = asyncio.StreamReader(), [], []
    writer = Mock(**{"transport.get_write_buffer_size.return_value": 0})
    line = AudioSocketLine(reader, writer, can_transfer=False)
    line.on_key = keys.append
    line.inbox.put = lambda audio, _: heard.append(audio.samples.tobytes())
    running = asyncio.create_task(line.run())
    for chunk in chunks:
        reader.feed_data(chunk)
        await asyncio.sleep(0.001)
    reader.feed_eof()
    has_failed = False
    try:
        await running
    except* LineFault:
        has_failed = True
    return b"".join(heard), keys, has_failed


def framed(frames):
    return b"".join(struct.pack("!BH", kind, len(payload)) + payload for kind, payload in frames)


@seeded()
@given(st.lists(st.tuples(one_of(AUDIO, DIGIT), st.binary(max_size=9)), max_size=6), st.data())
def test_audiosocket_loses_no_audio_and_no_key(frames, data):
    heard, keys, has_failed = run(read_audiosocket(data.draw(chunked(st.just(framed(frames))))))
    audio = b"".join(payload for kind, payload in frames if kind == AUDIO)
    assert (heard, has_failed) == (audio[: len(audio) // 2 * 2], False)
    assert keys == [payload.decode("latin-1") for kind, payload in frames if kind == DIGIT]


FRAMES = st.lists(st.tuples(one_of(*RATES, DIGIT), st.binary(max_size=9)), max_size=4).map(framed)


@seeded()
@given(chunked(spliced(FRAMES, st.binary(max_size=3))))
def test_a_damaged_audiosocket_stream_reads_alike_however_it_is_cut(chunks):
    assert run(read_audiosocket(chunks)) == run(read_audiosocket([b"".join(chunks)]))
