"""A call on the bridge, while upstream behaves."""

import base64
import json

import pytest

from antiphon_agents import Agent, ConfigError, Message, tool
from antiphon_agents.consulting.telling import PHRASES
from antiphon_agents.runtime import Runtime
from antiphon_pipeline.audio.pcm import Encoding
from tests.support.bridged import bridged_call, listening, open_bridge, stored
from tests.support.caller import AUDIO, text_of
from tests.support.fake_model import calls
from tests.support.fake_speech import speech
from tests.support.panel import member, panel
from tests.support.servers import KEY, open_gateway, until
from tests.support.upstream import UPSTREAM_KEY
from tests.support.webrtc import webrtc_call

STORY = "one two three four five six seven eight nine ten " * 3
WEATHER = {"type": "function", "name": "weather"}


@tool
async def order_status(order_id: str) -> str:
    """Look up an order."""
    return "Shipped."


async def test_a_spoken_turn_with_the_agents_session_and_no_local_model():
    async with bridged_call("It is fine.", voice="cedar", tools=[order_status]) as (caller, up):
        await caller.say("hello there")
        done = (await caller.next("response.done"))["response"]
        assert text_of(done) == "It is fine." and caller.turns == ["hello there"]
        assert stored(caller.thread) == [("user", "hello there"), ("assistant", "It is fine.")]
        assert caller.audio.samples.tobytes() == up.session.spoken
        assert done["usage"]["output_token_details"] == {"text_tokens": 5, "audio_tokens": 15}
        config = up.session.config
        assert (config["instructions"], config["tools"][0]["name"]) == ("Be brief.", "order_status")
        assert config["audio"]["output"]["voice"] == "cedar"
        assert caller.client.gateway._speech is None
    seen = json.dumps(caller.events)
    assert UPSTREAM_KEY not in seen and "Be brief" not in seen and not caller.errors


async def test_over_webrtc():
    async with open_bridge("It is fine.") as (client, _), webrtc_call(client) as caller:
        await caller.say("hello there")
        assert await caller.reply() == "It is fine."
        assert caller.turns == ["hello there"] and caller.audio.waveform.max() > 0.1


async def test_a_thread_seeds_the_session_and_the_greeting_is_recited():
    async with open_bridge(greeting="Hello again.") as (client, up):
        await client.gateway.ready()
        thread = await client.gateway.runtime.threads.open("t")
        earlier = [("user", "I am Ada."), ("assistant", "Noted.")]
        for role, text in earlier:
            thread.add(Message.of(role, text))
        async with client.call(KEY, "thread_id=t") as caller:
            assert await caller.reply() == "Hello again."
        assert up.session.conversation == [*earlier, ("assistant", "Hello again.")]
        assert "Ada" not in json.dumps(caller.events)


@pytest.mark.parametrize("upstream_is_done", [True, False])
async def test_barge_in_truncates_upstream_to_what_was_played(upstream_is_done):
    async with bridged_call(STORY if upstream_is_done else [STORY, 60], "Fine.") as (caller, up):
        await caller.write("Count.")
        await caller.next(AUDIO)
        await caller.pause(1.5)
        await caller.say("stop")
        heard, sent_ms = await caller.reply(), caller.audio.seconds * 1000
        assert await caller.reply() == "Fine."
        [cut] = up.session.all("conversation.item.truncate")
        assert 0 < cut["audio_end_ms"] <= sent_ms < 9000
        assert heard and STORY.startswith(heard) and heard != STORY.strip()
        assert stored(caller.thread)[1] == ("assistant", heard)
        assert caller.statuses == ["cancelled", "completed"] and not caller.errors


@pytest.mark.parametrize("encoding", [Encoding.PCMU, Encoding.PCMA])
async def test_passes_through_byte_for_byte(encoding):
    async with bridged_call("It is fine.") as (caller, up):
        side = {"format": encoding.described}
        await caller.update(audio={"input": side | {"turn_detection": None}, "output": side})
        await caller.append(every_byte := bytes(range(256)) * 4)
        await caller.send("response.create")
        await caller.next("response.done", muted=True)
        assert up.session.heard == every_byte
        assert (
            b"".join(base64.b64decode(e["delta"]) for e in caller.all(AUDIO)) == up.session.spoken
        )


async def test_our_tools_run_here_unseen_and_the_clients_go_to_it():
    answers = calls("order_status", order_id="4"), calls("weather"), "It is fine."
    async with bridged_call(*answers, tools=[order_status]) as (caller, up):
        await caller.update(tools=[WEATHER], instructions="Be kind.")
        await caller.write("Where is it?")
        [call] = (await caller.next("response.done"))["response"]["output"]
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sun."}
        await caller.send("conversation.item.create", item=result)
        await caller.send("response.create")
        assert await caller.reply() == "It is fine."
        assert [words for _, words in up.session.conversation] == [
            *("Where is it?", "order_status", "Shipped.", "weather", "Sun.", "It is fine.")
        ]
        assert up.session.config["instructions"] == "Be brief.\n\nBe kind."
    assert "order_status" not in json.dumps(caller.events) and not caller.errors


async def test_a_hand_off_changes_the_session():
    billing = Agent("billing", "You bill.", tools=[order_status])
    async with bridged_call(calls("transfer_to_billing"), "Yes?", handoffs=[billing]) as (
        caller,
        up,
    ):
        await caller.write("My bill.")
        assert await caller.reply() == "Yes?"
        assert up.session.config["instructions"] == "You bill."
        assert caller.thread.messages[-1].name == "billing"


@pytest.mark.parametrize(("answer", "runs"), [("yes", ["4"]), ("no", [])])
async def test_a_tool_waits_for_the_callers_own_yes(answer, runs):
    ran = []

    @tool(confirm="Cancel {order_id}?")
    async def cancel(order_id: str) -> str:
        """Cancel an order."""
        ran.append(order_id)
        return "Cancelled."

    again = calls("cancel", order_id="4")
    async with bridged_call(again, again, again, tools=[cancel]) as (caller, _):
        await caller.write("Cancel it.")
        assert (await caller.reply(), ran) == ("Cancel 4?", [])
        await caller.say(answer)
        assert await caller.reply() == "Cancel 4?", "the model's further call needs a further yes"
        assert ran == runs


async def test_the_panel_is_consulted_and_its_answer_told():
    symposium = panel(member("ash", seconds=0), member("birch", seconds=0))
    async with bridged_call(calls("consult", question="How much?"), symposium=symposium) as call:
        caller, up = call
        await caller.write("Think hard.")
        assert await caller.reply() == PHRASES["started"]
        assert await caller.reply() == f"{PHRASES['news']} It is five. All checked it."
        assert any("ash concluded" in words for _, words in up.session.conversation)


async def test_manual_commit_cancel_truncate_delete_and_an_item_with_audio():
    async with bridged_call(STORY) as (caller, up):
        await caller.detect_turns(None)
        empty = await caller.refused("input_audio_buffer.commit")
        assert empty["code"] == "input_audio_buffer_commit_empty"
        await caller.stream(speech("hello there"), paced=False)
        await caller.send("input_audio_buffer.commit")
        await caller.send("response.create")
        item_id = (await caller.next(AUDIO, muted=True))["item_id"]
        await caller.send("response.cancel")
        await caller.send(
            "conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=0
        )
        await caller.next("conversation.item.truncated", muted=True)
        await caller.send("conversation.item.delete", item_id=item_id)
        part = {"type": "input_audio", "audio": base64.b64encode(speech("yes").samples).decode()}
        item = {"type": "message", "role": "user", "content": [part]}
        await caller.send("conversation.item.create", item=item)
        said = [("user", "hello there"), ("user", "yes")]
        await until(lambda: up.sessions[0].conversation == said == stored(caller.thread))
        assert caller.statuses == ["cancelled"] and caller.errors == [empty]


async def test_an_out_of_band_response_runs_beside_the_spoken_one():
    async with bridged_call([STORY, 60], "Billing") as (caller, up):
        item_id = await caller.add_text("My bill.")
        await caller.send("response.create")
        await caller.next(AUDIO, muted=True)
        given = [{"type": "item_reference", "id": item_id}]
        aside = {"conversation": "none", "output_modalities": ["text"], "input": given}
        await caller.send("response.create", response=aside | {"metadata": {"a": "b"}})
        done = (await caller.next("response.done", muted=True))["response"]
        assert (text_of(done), done["metadata"]) == ("Billing", {"a": "b"})
        assert up.requests[1]["input"][0]["id"] == up.session.items[0]["id"]
        assert ("assistant", "Billing") not in stored(caller.thread)


async def test_a_responses_own_voice_and_speed_last_for_that_response():
    async with bridged_call() as (caller, up):
        for output in ({}, {"speed": 1.5}, {"voice": "echo"}, {}):
            await caller.write("Hello.", audio={"output": output})
            assert await caller.reply() == "Fine."
    sounds = [(each["voice"], each["speed"]) for each in up.sounds]
    assert sounds == [("marin", 1), ("marin", 1.5), ("echo", 1), ("marin", 1)]


async def test_another_voice_after_speech_takes_a_new_session():
    async with bridged_call() as (caller, up):
        await caller.write("Hello.")
        await caller.reply()
        await caller.update(audio={"output": {"voice": "echo", "speed": 1.2}})
        await listening(up, 2)
        assert up.session.config["audio"]["output"]["voice"] == "echo"
        assert up.session.conversation == [("user", "Hello."), ("assistant", "Fine.")]


@pytest.mark.parametrize(
    ("url", "cause"), [(None, "OPENAI_API_KEY"), ("https://example.test", "WebSocket URL")]
)
async def test_a_missing_key_or_a_wrong_address_stops_the_start(url, cause):
    with pytest.raises(ConfigError, match=cause):
        async with open_gateway(Agent("helper"), engine="bridge", upstream_url=url):
            pass


async def test_a_voice_that_upstream_lacks_costs_no_other_change():
    async with bridged_call() as (caller, up):
        await caller.update(instructions="Be kind.", audio={"output": {"voice": up.lacks_voice}})
        await caller.write("Hello")
        assert await caller.reply() == "Fine." and not caller.errors
        assert up.session.config["instructions"].endswith("Be kind.")


async def test_a_turn_can_be_named_before_upstream_has_taken_it():
    async def commit(words):
        await caller.stream(speech(words), paced=False)
        await caller.send("input_audio_buffer.commit")
        return (await caller.next("input_audio_buffer.committed", muted=True))["item_id"]

    async with bridged_call() as (caller, up):
        await caller.detect_turns(None)
        up.commit_seconds = 0.3
        await caller.send("conversation.item.delete", item_id=await commit("stop"))
        given = [{"type": "item_reference", "id": await commit("hello there")}]
        await caller.send("response.create", response={"conversation": "none", "input": given})
        await caller.next("response.done", muted=True)
        assert up.session.conversation == [("user", "hello there")]
        assert up.requests[0]["input"] == [given[0] | {"id": up.session.items[0]["id"]}]


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        (None, "openai"),
        ("wss://api.openai.com/v1/realtime?model=x", "openai"),
        ("ws://127.0.0.1:9/v1/realtime", "local"),
    ],
)
def test_another_servers_key_does_not_choose_openais_model(url, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", UPSTREAM_KEY)
    runtime = Runtime(lambda: None, None, None, url)  # which connects to nothing
    assert runtime.default_model_name.partition(":")[0] == provider
