"""The log of calls, their recordings, and resuming one."""

import io
import time

import av
import numpy as np
import pytest
from websockets import InvalidStatus

from antiphon_agents import Agent
from antiphon_gateway.tables import recordings
from antiphon_pipeline.audio.pcm import AudioSegment
from antiphon_pipeline.audio.two_track import RATE, Mixer, TwoTrack
from tests.support.bridged import bridged_call
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import pitch, speech, tone
from tests.support.servers import KEY, open_gateway, until

CALLS, RESUME = "/api/v1/calls", "events=true&resume=0123456789abcdef01234567"
TEXT = {"output_modalities": ["text"]}


def channels(data):
    with av.open(io.BytesIO(data)) as file:
        resampler = av.AudioResampler("s16p", "stereo", RATE)
        frames = [each for frame in file.decode(audio=0) for each in resampler.resample(frame)]
    return [
        AudioSegment(samples, RATE)
        for samples in np.hstack([frame.to_ndarray() for frame in frames])
    ]


def sounding(audio):
    """From when to when, in tenths of a second."""
    loud = [0, *(chunk.waveform.std() > 0.06 for chunk in audio.chunks(0.1)), 0]
    return np.flatnonzero(np.diff(loud)).reshape(-1, 2).tolist()


async def get(client, path=""):
    return (await client.request("GET", CALLS + path)).raise_for_status().json()


async def ended(client):
    async def is_over():
        return not (await get(client, "?status=live"))["data"]

    await until(is_over)
    return (await get(client))["data"]


def test_each_side_keeps_its_place_through_a_stall_a_gap_and_another_rate():
    tracks, mixer, data = TwoTrack(), Mixer(), b""
    for step in range(1, 601):
        now = step / 50
        if now <= 2 and not 1 < now < 1.6:
            for _ in range(30 if step == 80 else 1):  # what the stall held back
                tracks.hear(tone(400, 0.02, 8000), now)
        if 8 < now <= 9:
            tracks.hear(tone(400, 0.02, 48_000), now)
        if now == 4:
            tracks.say(tone(700, 2, 22_050), now)
        if step % 250 == 0:
            data += mixer.write(tracks.take(now, is_last=False), is_last=False)
    assert sounding(channels(data)[1]) == [[40, 60]], "a crash leaves a file that plays"
    left, right = channels(data + mixer.write(tracks.take(12, is_last=True), is_last=True))
    assert (sounding(left), sounding(right)) == ([[0, 20], [80, 90]], [[40, 60]])
    assert (pitch(left.part(8.2, 8.8)), pitch(right.part(4.5, 5.5))) == (400, 700)
    assert left.seconds == pytest.approx(12, abs=0.05)


async def test_a_call_has_its_own_part_of_the_thread_and_no_recording_by_default():
    async def look_up():
        return "Found."

    agent = Agent("helper", model=FakeModel("First.", calls("look_up"), "Second."), tools=[look_up])
    async with open_gateway(agent) as client:
        async with client.call(query="thread_id=t") as caller:
            await caller.write("One.", **TEXT)
            await caller.reply()
        await ended(client)
        async with client.call(query="thread_id=t") as caller:
            await caller.say("hello there")
            await caller.reply()
            assert len((await get(client, "?status=live&sessionId=t"))["data"]) == 1
        second, first = [await get(client, f"/{call['id']}") for call in await ended(client)]
        for path in (f"/{first['id']}/recording", "/rtc_1", "/%00"):
            assert (await client.request("GET", CALLS + path)).status_code == 404
    assert [message["content"] for message in first["transcript"]] == ["One.", "First."]
    assert [m["content"] for m in second["transcript"]] == ["hello there", "", "Found.", "Second."]
    [turn] = second["turns"]
    assert turn["itemId"] == second["transcript"][-1]["id"] and turn["stagesMs"]["transcription"]
    assert (second["outcome"], second["recordedUntil"]) == ("ended", None)


async def test_a_turn_on_the_bridge_is_timed_once():
    async with bridged_call("Fine.") as (caller, _):
        await caller.update(antiphon={"events": True})
        await caller.say("hello there")
        await caller.reply()
        await caller.write("Again.")
        await caller.reply()
    assert [[*event["stages_ms"]] for event in caller.all("antiphon.turn.timing")] == [["upstream"]]


@pytest.mark.parametrize("end", ["its days", "a request", "its thread"])
async def test_a_recording_is_in_stereo_and_ends_with(end, monkeypatch):
    async def stored_parts():
        async with client.gateway.store.database.transaction() as connection:
            return (await connection.execute(recordings.select())).all()

    agent = Agent("helper", model=FakeModel("One two."), record_calls=True, recording_days=2)
    async with open_gateway(agent) as client:
        async with client.call(query="thread_id=t") as caller:
            await caller.say("hello hello")
            await caller.reply()
        route = f"{CALLS}/{(await ended(client))[0]['id']}/recording"
        left, right = channels((await client.request("GET", route)).content)
        [[start, stop]], [[answer, _]] = sounding(left), sounding(right)
        assert pitch(left.part(start / 10 + 0.1, stop / 10 - 0.1)) == pitch(speech("hello"))
        assert stop < answer
        if end == "its days":
            later = time.time() + 2 * 86_400 + 1
            monkeypatch.setattr(time, "time", lambda: later)
        else:
            await client.request("DELETE", route if end == "a request" else "/api/v1/threads/t")
        assert (await client.request("GET", route)).status_code == 404
    async with open_gateway(agent) as client:
        await client.gateway.ready()

        async def are_gone():
            return not await stored_parts()

        await until(are_gone)


async def test_resuming_ends_the_old_call_and_keeps_its_thread_and_deadline():
    agent = Agent("helper", model=FakeModel(), greeting="Hello.")
    async with open_gateway(agent) as client, client.call(await client.mint(), RESUME) as old:
        await old.reply()
        async with client.call(await client.mint(), RESUME) as new:
            await new.write("Back.", **TEXT)
            assert await new.reply() == "Fine."
        await old.socket.wait_closed()
    before, after = (caller.events[0]["session"] for caller in (old, new))
    assert (after["antiphon"], after["expires_at"]) == (before["antiphon"], before["expires_at"])
    assert old.events[-1]["reason"] == "resumed" and len(new.all("response.done")) == 1


async def test_a_resume_key_opens_no_other_thread_and_no_old_or_ended_call(monkeypatch):
    async def thread_of(credential, query=RESUME):
        async with client.call(credential, query) as caller:
            return (await caller.next("session.created"))["session"]["antiphon"]["thread_id"]

    async with open_gateway(*(Agent(name, model=FakeModel()) for name in "ab")) as client:
        first = await thread_of(KEY)
        assert await thread_of(KEY, f"{RESUME}&model=b") != first
        assert await thread_of(await client.mint(antiphon={"thread_id": "mine"})) == "mine"
        await ended(client)
        later = time.time() + 121
        monkeypatch.setattr(time, "time", lambda: later)
        async with client.call(KEY, RESUME) as caller:
            session = (await caller.next("session.created"))["session"]
            assert session["antiphon"]["thread_id"] not in (first, "mine")
            await client.request("POST", f"/v1/realtime/calls/{session['id']}/hangup")
        for query, status in ((RESUME, 410), ("resume=short", 400)):
            with pytest.raises(InvalidStatus, match=str(status)):
                await client.connect(KEY, query)
