"""The audio and model routes, through OpenAI's SDK."""

import io
import os
import wave
from contextlib import asynccontextmanager
from dataclasses import replace

import av
import numpy as np
import openai
import pytest
from openai.types import Model
from openai.types.audio import TranscriptionVerbose

from antiphon_agents import ConfigError, InputError
from antiphon_agents.transcription import decode_sound
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.speech.base import Hints
from antiphon_pipeline.speech.loading import SpeechChoice, load_speech
from tests.support.fake_speech import WORD_SECONDS, silence, speech, together
from tests.support.files import wav
from tests.support.servers import KEY, open_gateway

TRANSCRIPTIONS = "/v1/audio/transcriptions"
KINDS = [
    ("wav", "pcm_f32le"),
    ("wav", "pcm_s24le", 96_000),
    ("wav", "pcm_mulaw", 8000, "mono"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("mpeg", "mp2"),
    ("mp4", "aac"),
    ("ipod", "aac"),
    ("ogg", "libopus", 48_000),
    ("webm", "libopus", 48_000),
]


@asynccontextmanager
async def open_sdk():
    async with (
        open_gateway() as client,
        openai.AsyncOpenAI(base_url=f"{client.url}/v1", api_key=KEY) as sdk,
    ):
        yield sdk


def encoded(audio, container, codec, rate=44_100, layout="stereo"):
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        output.mux(stream.encode(audio.to_frame()) + stream.encode(None))
    return file.getvalue()


def two_sentences():
    return together(silence(1), speech("hello there"), silence(3), speech("yes"), silence(1))


async def test_every_kind_of_file_is_heard_alike_whatever_its_name():
    async with open_sdk() as sdk:
        for kind in KINDS:
            file = "call.wav", encoded(two_sentences(), *kind)
            heard = await sdk.audio.transcriptions.create(file=file, model="gpt-transcribe")
            assert heard.text == "hello there yes", kind


@pytest.mark.parametrize(
    ("gains", "offset"),
    [
        ((1, -1), 0),
        ((1, -0.85), 0),
        ((-0.9, 1), 4000),
        ((0, 1), 0),
        ((1, -1, 0), 0),
        ((1, -1, 1, -1), 0),
        ((1, -1, 0, 0, 0, 0), 0),
        ((0, 0, 0, 0, 0, 0, 1, -1), 0),
    ],
    ids=str,
)
def test_channels_in_opposite_phase_do_not_cancel_out(gains, offset):
    said = two_sentences().resampled(16_000)
    with wave.open(file := io.BytesIO(), "wb") as output:
        output.setparams((len(gains), 2, said.rate, 0, "NONE", ""))
        output.writeframes((np.outer(said.samples, gains) + offset).astype("<i2").tobytes())
    mixed = decode_sound(file.getvalue())
    assert abs(np.corrcoef(mixed, said.waveform)[0, 1]) > 0.99
    assert mixed.std() == pytest.approx(said.waveform.std(), rel=0.05)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_file_that_is_cut_off_before_it_has_sound_is_refused(kind):
    whole = encoded(speech("hello there yes"), *kind)
    for size in (5, 44, 60, 100, 300, 700):
        with pytest.raises(InputError, match="cut off"):
            decode_sound(whole[:size])


async def test_every_format_of_transcript():
    async with open_sdk() as sdk:

        def transcribe(**options):
            return sdk.audio.transcriptions.create(file=wav(two_sentences()), model="m", **options)

        assert await transcribe(response_format="text") == "hello there yes\n"
        assert await transcribe(response_format="srt") == (
            "1\n00:00:00,742 --> 00:00:01,850\nhello there\n\n"
            "2\n00:00:04,326 --> 00:00:05,178\nyes\n\n"
        )
        vtt = await transcribe(response_format="vtt")
        assert vtt.startswith("WEBVTT\n\n00:00:00.742 --> 00:00:01.850\nhello there\n\n")
        verbose = await transcribe(
            response_format="verbose_json", timestamp_granularities=["segment"]
        )
        checked = TranscriptionVerbose.model_validate(verbose.to_dict())
        assert checked.duration == pytest.approx(5.9) and len(checked.segments) == 2
        *deltas, done = [event async for event in await transcribe(stream=True)]
        assert "".join(event.delta for event in deltas) == done.text == "hello there yes"


@pytest.mark.parametrize(
    ("file", "fields", "status", "cause"),
    [
        (b"", {}, 400, "empty"),
        (b"RIFF and then no sound", {}, 400, "not a sound file"),
        (wav(silence(0)), {}, 400, "sound"),
        (wav(silence(1))[:200], {}, 400, "cut off"),
        (bytes(27 * 2**20), {}, 413, "MiB"),
        (wav(silence(1)), {"response_format": "diarized_json"}, 400, "response_format"),
        (wav(silence(1)), {"timestamp_granularities[]": "word"}, 400, "timestamp_granularities"),
        (wav(silence(1)), {"response_format": "srt", "stream": "true"}, 400, "streamed"),
    ],
    ids=range(8),
)
async def test_a_bad_upload(file, fields, status, cause):
    async with open_gateway() as client:
        response = await client.request("POST", TRANSCRIPTIONS, files={"file": file}, data=fields)
    assert response.status_code == status and cause in response.json()["error"]["message"]


async def test_speech_in_every_format():
    asked = {"input": "One two. Three four five.", "model": "m", "voice": "alloy"}
    async with open_sdk() as sdk:
        for name in ("mp3", "opus", "aac", "flac", "wav"):
            spoken = await sdk.audio.speech.create(**asked, response_format=name)
            seconds = len(decode_sound(spoken.content)) / 16_000
            assert seconds == pytest.approx(5 * WORD_SECONDS, abs=0.12), name
        fast = await sdk.audio.speech.create(**asked, response_format="pcm", speed=2)
        assert len(fast.content) == 5 * WORD_SECONDS / 2 * 48_000
        events = (await sdk.audio.speech.create(**asked, stream_format="sse")).text
        assert events.count("event: speech.audio.delta") > 1 and "speech.audio.done" in events
        for change in ({"voice": "nobody"}, {"input": " "}, {"input": "a" * 4097}, {"speed": 9}):
            with pytest.raises(openai.BadRequestError) as refusal:
                await sdk.audio.speech.create(**asked | change)
            assert [refusal.value.param] == list(change)


async def test_the_agents_are_the_models_and_a_secret_reaches_none_of_this():
    async with open_sdk() as sdk:
        [listed] = (await sdk.models.list()).data
        assert Model.model_validate(listed.to_dict()).id == "helper"
        assert await sdk.models.retrieve("helper") == listed
        with pytest.raises(openai.NotFoundError):
            await sdk.models.retrieve("nobody")
        holder = sdk.with_options(api_key=(await sdk.realtime.client_secrets.create()).value)
        for attempt in (
            holder.models.list(),
            holder.audio.speech.create(input="Hi.", model="m", voice="alloy"),
            holder.audio.transcriptions.create(file=b"", model="m"),
        ):
            with pytest.raises(openai.PermissionDeniedError):
                await attempt


async def test_hosted_speech_models_as_parts_of_the_cascade():
    os.environ |= {"OPENAI_API_KEY": KEY, "ANTIPHON_TTS_API_KEY": KEY}
    async with open_gateway() as far:
        urls = dict.fromkeys(["stt_base_url", "tts_base_url"], f"{far.url}/v1")
        voices = {"echo": "compatible:m@deep"}
        choice = SpeechChoice("openai:gpt-transcribe", "compatible:m@plain", voices=voices, **urls)
        choice = replace(choice, apologies=frozenset({"So sorry.", ""}))
        hosted, theirs = await load_speech(choice, Scheduler(1)), await far.gateway.speech()
        assert hosted.apologies.keys() == {("plain", "So sorry."), ("deep", "So sorry.")}
        hints = Hints(("Ada",), "de", prompt="At <the> bank.\nA card.")
        asked = replace(hints, vocabulary=("<Ada>\n",))
        heard = await hosted.transcriber.transcribe(speech("hello there"), asked, 0)
        assert (heard.text, theirs.transcriber.hints) == ("hello there", hints)
        assert not (await hosted.transcriber.transcribe(silence(0.032), hints, 0)).text
        spoken = await hosted.voice("echo").synthesize("One two.", 1, 0)
        assert spoken.seconds == 2 * WORD_SECONDS and theirs.voices["deep"].said[-1] == "One two."


@pytest.mark.parametrize(
    ("tts", "cause"),
    [("compatible:m", "MODEL@VOICE"), ("compatible:m@v", "tts-base-url"), ("openai:m@v", "_KEY")],
)
async def test_a_hosted_voice_that_is_named_wrongly(tts, cause):
    with pytest.raises(ConfigError, match=cause):
        await load_speech(SpeechChoice(tts=tts), Scheduler(1))
