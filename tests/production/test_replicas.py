"""Gateways that share a database."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from antiphon_gateway.gateway import Gateway
from antiphon_pipeline.speech import loading
from tests.support.caller import AUDIO
from tests.support.fake_speech import Detector
from tests.support.relays import nginx
from tests.support.replica import ASKED, STALL, replica
from tests.support.servers import KEY, Client, open_gateway, until

RESUME = "events=true&resume=0123456789abcdef01234567"


@asynccontextmanager
async def two_gateways(**settings):
    async with open_gateway(**settings) as one, open_gateway(**settings) as other:
        await asyncio.gather(one.gateway.ready(), other.gateway.ready())
        yield one, other


async def id_of(caller):
    return (await caller.next("session.created", muted=True))["session"]["id"]


@pytest.mark.usefixtures("on_each_database")
async def test_a_secret_a_sideband_and_a_hang_up_cross_over():
    async with two_gateways() as (one, other), one.call(await other.mint()) as caller:
        call_id = await id_of(caller)
        async with other.call(KEY, f"call_id={call_id}") as side:
            assert await id_of(side) == call_id
            await side.write("Hello \0 Zoë.")
            assert await caller.reply() == "Fine."
            await side.next("response.done", muted=True)
            await side.transmit(b"binary")
            assert (await side.next("error", muted=True))["error"]["code"] == "invalid_event"
            assert side.kinds[:-1] == [kind for kind in caller.kinds if kind != AUDIO]
            hangup = f"/v1/realtime/calls/{call_id}/hangup"
            assert (await other.request("POST", hangup)).status_code == 200
            await asyncio.gather(caller.socket.wait_closed(), side.socket.wait_closed())
        assert (await other.request("POST", hangup)).status_code == 404
        assert (await other.get(f"/api/v1/calls/{call_id}"))["outcome"] == "hung_up"


async def test_a_far_sideband_leaves_with_its_client_or_with_either_replica():
    async with two_gateways(takeover_seconds=3) as (one, other), one.call() as caller:
        query = f"call_id={await id_of(caller)}"
        [call] = one.gateway.call_registry.calls.values()
        async with other.call(KEY, query):
            await until(lambda: call.event_sender.watchers)
        await until(lambda: not call.event_sender.watchers)
        async with other.call(KEY, query) as side:
            await id_of(side)
            await one.gateway._periodic_tasks.stop()  # as if it had frozen
            await side.socket.wait_closed()


@pytest.mark.usefixtures("on_each_database")
async def test_a_caller_resumes_on_another_before_the_first_has_noticed():
    async with two_gateways() as (one, other), one.call(KEY, f"{RESUME}&thread_id=t") as first:
        await first.write("One.")
        await first.reply()
        async with other.call(KEY, RESUME) as second:
            await first.socket.wait_closed()
            await second.write("Two.")
            await second.reply()
        assert first.all("antiphon.call.ended")[0]["reason"] == "resumed"
        shown = other.gateway.agents["helper"].model.shown()
        assert shown == [("user", "One."), ("assistant", "Fine."), ("user", "Two.")]


@pytest.mark.usefixtures("on_each_database")
async def test_a_thread_that_is_deleted_during_a_call_elsewhere_does_not_return():
    async with two_gateways() as (one, other):
        async with one.call(KEY, "thread_id=t") as caller:
            await caller.write("One.")
            await caller.reply()
            assert (await other.request("DELETE", "/api/v1/threads/t")).is_success
            await caller.write("Two.")
            await caller.reply()
        await until(lambda: not one.gateway.capacity.in_use)
        await one.gateway.call_registry.until_logged()
        for route in ("threads", "calls"):
            assert (await one.get(f"/api/v1/{route}"))["data"] == []


async def test_speech_can_be_another_gateways_work(monkeypatch):
    class Deaf:
        async def speech_probabilities(self, frames):
            raise AssertionError("The caller's gateway has found the speech already.")

    monkeypatch.setattr(loading, "_detectors", lambda _: Detector)
    os.environ |= dict.fromkeys(["ANTIPHON_STT_API_KEY", "ANTIPHON_TTS_API_KEY"], KEY)
    async with open_gateway() as far:
        speech = await far.gateway.speech()
        object.__setattr__(speech, "new_detector", Deaf)
        settings = {"stt": "compatible:any", "tts": "compatible:any@deep"}
        settings |= dict.fromkeys(["stt_base_url", "tts_base_url"], f"{far.url}/v1")
        async with open_gateway(kind=Gateway, **settings) as near, near.call() as caller:
            await caller.say("hello there")
            assert await caller.reply() == "Fine."
        assert caller.turns == ["hello there"] and speech.voices["deep"].said[-1] == "Fine."
        assert caller.audio.seconds == pytest.approx(0.3, abs=0.03)
        wrong = {"json": {"input": "Hi."}, "headers": {"Antiphon-Due": "nan"}}
        assert (await far.request("POST", "/v1/audio/speech", **wrong)).status_code == 400


async def test_gateways_and_workers_behind_nginx_outlive_one_another(postgresql_server):
    """All start together, on an empty database."""
    shared = {"database_url": postgresql_server.create_database(), "takeover_seconds": 4}
    shared |= {"agent": "consulting", "run_consultations": False}
    STALL.touch()
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        gateways = [await start(replica(name, **shared)) for name in ("east", "west")]
        worker = await start(replica("worker", "worker", **shared))
        await asyncio.gather(*(each.ready() for each in (*gateways, worker)))
        assert (await worker.request("GET", "/v1/models")).status_code == 404
        front = Client(await start(nginx(*(each.port for each in gateways))))
        secret = await front.mint(antiphon={"thread_id": "t"})

        async with front.call(secret, RESUME) as caller:
            call_id = (await caller.next("antiphon.call.started"))["call_id"]
            await caller.say("one")
            assert await caller.reply() == "So far: one."
            await caller.write("Think hard about this. Where is it?")
            await caller.reply()
            await until(lambda: _has_reviewed(caller))
            spare = await start(replica("spare", "worker", **shared))
            await caller.say("two")
            last = (await caller.next("input_audio_buffer.committed"))["item_id"]
            [holder] = [g for g in gateways if any(line["call_id"] == call_id for line in g.log)]
            await holder.kill()
            await caller.socket.wait_closed()

        async with front.call(secret, RESUME) as caller:
            await send_again(caller, last, "two")
            answer = await caller.reply()
            assert answer.startswith("So far: one, ") and answer.endswith(", two.")
            await worker.kill()
            STALL.unlink()
            assert "It is five. All checked it." in await caller.reply()
            assert caller.all("antiphon.consultation.completed")
            await caller.write("Three.")
            await caller.reply()

        said = [text for role, text in await front.history("t") if role == "user"]
        assert said == ["one", "Think hard about this. Where is it?", "two", "Three."]
        assert (await front.get(f"/api/v1/calls/{call_id}"))["outcome"] in ("resumed", "lost")
        steps = [f"The {phase} of ash." for phase in ("answer", "review", "revise")]
        assert ASKED.read_text().splitlines() == steps, "no finished model call is repeated"
        assert not [line for line in spare.log if line["level"] == "error"]


async def send_again(caller, item_id, text):
    """As our client does, since the gateway may have died before that turn was stored."""
    content = [{"type": "input_text", "text": text}]
    item = {"id": item_id, "type": "message", "role": "user", "content": content}
    await caller.send("conversation.item.create", item=item)
    await until(lambda: caller.errors or caller.all("conversation.item.done"))
    if not caller.errors:
        await caller.send("response.create")


def _has_reviewed(caller):
    parts = caller.all("antiphon.consultation.contribution")
    return any(part["phase"] == "review" for part in parts)
