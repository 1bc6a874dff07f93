"""`RealtimeRunner` of `openai-agents`, which rejects any event that it does not know."""

import asyncio

from agents.realtime import RealtimeAgent, RealtimeRunner

from agents import function_tool, set_tracing_disabled
from tests.support.caller import SERVER_EVENT, text_of
from tests.support.fake_speech import silence, speech, together
from tests.support.servers import KEY, until


async def test_a_turn_a_tool_an_interruption_and_a_hand_off(gateway):
    set_tracing_disabled(True)  # which would upload to OpenAI
    cities, seen, replies = [], [], []

    @function_tool
    def get_weather(city: str) -> str:
        cities.append(city)
        return "Sun."

    async def listen():
        async for event in session:
            seen.append(event)
            if event.type == "raw_model_event" and event.data.type == "raw_server_event":
                SERVER_EVENT.validate_python(raw := event.data.data)
                if raw["type"] == "response.done":
                    replies.append(text_of(raw["response"]))

    async def say(text):
        for chunk in together(speech(text), silence(2.5)).chunks(0.1):
            await session.send_audio(chunk.samples.tobytes())
            await asyncio.sleep(0.02)

    def count(kind):
        return sum(event.type == kind for event in seen)

    billing = RealtimeAgent(name="billing", instructions="You bill.")
    desk = RealtimeAgent(name="desk", instructions="Help.", tools=[get_weather], handoffs=[billing])
    config = {"api_key": KEY, "url": f"{gateway.url.replace('http', 'ws')}/v1/realtime"}
    async with await RealtimeRunner(desk).run(model_config=config) as session:
        listening = asyncio.create_task(listen())
        for text, reply in [("hello", "Hello."), ("weather", "Sunny.")]:
            await say(text)
            await until(lambda reply=reply: reply in replies)
        chunks = count("audio")
        await say("story")
        await until(lambda: count("audio") > chunks + 30)
        for text, reply in [("stop", "Stopped."), ("billing", "Billing here.")]:
            await say(text)
            await until(lambda reply=reply: reply in replies)
        listening.cancel()
    assert [event for event in seen if event.type == "error"] == []
    assert cities == ["Paris"] and count("handoff") == 1 and count("audio_interrupted")
    assert 0 < len(next(reply for reply in replies if reply.startswith("One")).split()) < 60
