"""The operator's hold on a call in progress."""

import pytest
import websockets

from antiphon_agents import Agent
from tests.support.caller import AUDIO, TRANSCRIBED
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import KEY, open_gateway, until
from tests.support.webrtc import webrtc_call


async def test_a_sideband_updates_a_webrtc_call_answers_its_tools_and_hangs_up():
    agent = Agent("helper", model=FakeModel(calls("weather"), "It is fine."))
    async with open_gateway(agent) as client, webrtc_call(client, await client.mint()) as caller:
        location = caller.answer.headers["location"]
        async with client.call(KEY, f"call_id={location.rpartition('/')[2]}") as side:
            await side.update(tools=[{"type": "function", "name": "weather"}])
            await side.refused("response.cancel")
            await caller.say("hello there")
            [call] = (await side.next("response.done", muted=True))["response"]["output"]
            result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sun."}
            await side.send("conversation.item.create", item=result)
            await side.send("response.create")
            await caller.reply()
            assert await caller.reply() == "It is fine."
            assert (await client.request("POST", f"{location}/hangup")).status_code == 200
            await side.socket.wait_closed()
        assert side.kinds[0] == "session.created" and side.turns == ["hello there"]
        assert not caller.errors, "an error goes to its sender alone"
        await until(lambda: caller.peer.sctp.transport.state == "closed")
        assert (await client.request("POST", f"{location}/hangup")).status_code == 404


async def test_a_websocket_call_is_found_by_its_sessions_id_and_only_with_the_key():
    async with open_gateway() as client, client.call(secret := await client.mint()) as caller:
        call_id = (await caller.next("session.created"))["session"]["id"]
        for credential, wanted, status in [(secret, call_id, 403), (KEY, "rtc_1", 404)]:
            with pytest.raises(websockets.InvalidStatus, match=str(status)):
                await client.connect(credential, f"call_id={wanted}")
        hangup = f"/v1/realtime/calls/{call_id}/hangup"
        assert (await client.request("POST", hangup, secret)).status_code == 403
        async with client.call(KEY, f"call_id={call_id}") as side:
            await side.write("Hello.")
            assert await caller.reply() == "Fine."
        assert caller.all(AUDIO) and not side.all(AUDIO)
        await client.request("POST", hangup)
        await caller.socket.wait_closed()
        assert caller.socket.close_code == 1000


async def test_the_transcription_intent_has_no_greeting():
    agent = Agent("helper", model=FakeModel(), greeting="Hello.")
    async with open_gateway(agent) as client, client.call(KEY, "intent=transcription") as caller:
        await caller.say("hello there")
        await caller.next(TRANSCRIBED)
    assert caller.events[0]["session"]["type"] == "transcription"
    assert not caller.all("response.created")
