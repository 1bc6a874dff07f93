"""The `openai` package. Its audio routes are in tests/gateway/test_audio_routes.py."""

from tests.support.caller import AUDIO
from tests.support.sdk import sdk_call
from tests.support.servers import KEY

WEATHER = {"type": "function", "name": "get_weather"}


async def test_a_call(gateway):
    async with sdk_call(gateway.url, KEY, tools=[WEATHER]) as caller:
        await caller.say("hello")
        assert (await caller.reply(), caller.turns) == ("Hello.", ["hello"])

        await caller.detect_turns(None)
        await caller.say("weather")
        await caller.send("input_audio_buffer.commit")
        await caller.send("response.create")
        [call] = (await caller.next("response.done"))["response"]["output"]
        assert (call["name"], call["arguments"]) == ("get_weather", '{"city": "Paris"}')
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sun."}
        await caller.send("conversation.item.create", item=result)
        await caller.send("response.create")
        assert await caller.reply() == "Sunny."

        await caller.write("story")
        item_id = (await caller.next(AUDIO))["item_id"]
        await caller.pause(1.5)
        await caller.send("response.cancel")
        await caller.reply()
        cut = {"item_id": item_id, "content_index": 0, "audio_end_ms": 0}
        await caller.send("conversation.item.truncate", **cut)
        await caller.send("conversation.item.retrieve", item_id=item_id)
        item = (await caller.next("conversation.item.retrieved"))["item"]
        assert (item["status"], item["content"][0]["transcript"]) == ("incomplete", "")
    assert caller.statuses == [*["completed"] * 3, "cancelled"] and not caller.errors
