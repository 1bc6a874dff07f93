"""Single client events, changes to a session, cursors and audio."""

import base64
import json
from contextlib import suppress

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from openai.types.realtime import SessionUpdatedEvent
from pydantic_core import to_json

from antiphon_agents import Agent, InputError
from antiphon_agents.transcription import decode_sound
from antiphon_gateway.api.paging import PageQuery
from antiphon_gateway.errors import ApiError, read_object
from antiphon_gateway.limits import Limits
from antiphon_gateway.realtime.client_events import parse_event, read_event
from antiphon_gateway.realtime.session import Rules, call_options, describe
from antiphon_pipeline.audio.files import SoundWriter
from antiphon_pipeline.audio.pcm import Decoder, Encoder, Encoding, join
from tests.support.fake_speech import tone

from .client_events import MALFORMED, SESSIONS, WELL_FORMED
from .inputs import chunked, mutated, one_of, seeded, spliced, texts, unicode_texts

RULES = Rules(Agent("helper"), {"plain", "deep"}, "plain")
FIRST_SESSION = RULES.first_session("thread")
WHOLE_SESSION = describe(FIRST_SESSION, "session", 0)
ECHOED_UNREAD = dict.fromkeys(["reasoning", "tracing", "truncation"])


@seeded()
@given(WELL_FORMED)
def test_a_valid_event_is_read(text):
    assert (
        parse_event(read_event(text, Limits()), len(text), Limits()).type
        == json.loads(text)["type"]
    )


@seeded(100)
@given(MALFORMED)
def test_any_other_event_is_read_or_gets_an_error_that_can_be_sent(text):
    try:
        parse_event(read_event(text, Limits()), len(text), Limits())
    except ApiError as error:
        assert error.status == 400
        assert json.loads(to_json(error.body))["message"]


@seeded(100)
@given(st.lists(SESSIONS | mutated(SESSIONS | st.just(WHOLE_SESSION)), max_size=3))
def test_a_session_fits_the_sdk_and_can_be_sent_back_unchanged(updates):
    session = FIRST_SESSION
    for changes in updates:
        with suppress(ApiError):
            session = RULES.update(session, read_object(json.dumps(changes)))
    shown = read_object(to_json(describe(session, "session", 0)))
    SessionUpdatedEvent(type="session.updated", event_id="event", session=shown | ECHOED_UNREAD)
    assert describe(RULES.update(session, shown), "session", 0) == shown
    assert call_options(RULES, session, ()).reply.overrides.instructions == session.instructions


@seeded()
@given(st.floats(0, 2**33), texts("a", "_", "好", '"', "?>", odd=()).filter(bool))
def test_a_cursor_leads_back_to_its_row(created_at, name):
    cursor = PageQuery(limit=1).page([{"createdAt": created_at, "id": name}, {}])["next"]
    assert PageQuery(after=cursor).window[1] == (created_at, name)


@seeded()
@given(
    spliced(st.just('[1.5,"id"]'), unicode_texts("NaN", "e999", "\\u0000", "\\ud83d", most=1)).map(
        lambda text: base64.urlsafe_b64encode(text.encode()).decode()
    )
    | unicode_texts("A", "=", "-")
)
@example(base64.urlsafe_b64encode(b'[1,"\\u0000"]').decode())
def test_a_cursor_is_refused_unless_a_database_can_compare_with_it(after):
    with suppress(ApiError):
        created_at, name = PageQuery(after=after).window[1] or (0.0, "")
        assert isinstance(created_at, float)
        assert b"\0" not in name.encode()


@seeded()
@given(one_of(*Encoding), chunked(st.binary(max_size=200)))
def test_audio_decodes_alike_in_any_chunks_and_encodes_back(encoding, chunks):
    decoder, encoder, data = Decoder(encoding), Encoder(encoding), b"".join(chunks)
    sounds = [decoder.decode(chunk) for chunk in chunks]
    whole = Decoder(encoding).decode(data)
    assert np.array_equal(join(sound.samples for sound in sounds), whole.samples)
    kept = len(data) - len(data) % encoding.sample_bytes
    assert b"".join(map(encoder.encode, sounds)) == data[:kept]


def sound_file(file_format):
    writer = SoundWriter(file_format, 16_000)
    return writer.write(tone(440, 0.01, 16_000)) + writer.finish()


@seeded()
@given(spliced(one_of("wav", "flac", "opus", "mp3", "aac").map(sound_file), st.binary(max_size=4)))
def test_a_damaged_sound_file_gives_samples_or_is_refused(data):
    with suppress(InputError):
        samples = decode_sound(data)
        assert samples.ndim == 1
        assert np.isfinite(samples).all()
