"""A stored thread of 1,000 turns beside one of 10: python -m benchmarks.long_thread"""

import asyncio
import os
import statistics
import tempfile
import time

from antiphon_agents import Agent, Message, SlidingWindow, Summarizer, TextDelta, create_model

from .scripted_model import FIRST_TOKEN_SECONDS
from .servers import scripted_model

TRIES = 15
QUESTION = "Could you tell me where order number {} is, and when it should arrive?"
ANSWER = "Order {} left our warehouse this morning, and it should reach you within three days."


async def first_text_ms(agent: Agent, thread_id: str) -> float:
    """The thread is then cut back to the length that it had."""
    began, waits = time.perf_counter(), []
    async for event in agent.stream(QUESTION.format(0), thread=thread_id):
        if isinstance(event, TextDelta) and event.text:
            waits.append(time.perf_counter() - began)
    for message in event.thread.messages[-2:]:
        event.thread.remove(message.id)
    await event.thread.settle()
    return waits[0] * 1000


async def compare(agent: Agent) -> str:
    waits: dict[str, list[float]] = {}
    for turns in (10, 1000):
        thread = await agent.thread(f"{agent.name} {turns}")
        for number in range(turns):
            thread.add(Message.of("user", QUESTION.format(number)))
            thread.add(Message.of("assistant", ANSWER.format(number)))
        await agent.memory.update(agent, thread)
        await thread.save()
        waits[thread.id] = []
    for _ in range(TRIES):
        for thread_id, times in waits.items():
            times.append(await first_text_ms(agent, thread_id))
    short, long = map(statistics.median, waits.values())
    return f"| {agent.name} | {short:.0f} ms | {long:.0f} ms | {long / short:.2f}x |"


async def main() -> None:
    print(f"To the first text, of which the model takes {FIRST_TOKEN_SECONDS * 1000:.0f} ms.\n")
    print("| Memory | 10 turns | 1,000 turns | Ratio |\n|---|---|---|---|")
    async with scripted_model() as (_, url):
        model = create_model("compatible:scripted", url)
        for memory in (SlidingWindow(), Summarizer()):
            print(await compare(Agent(type(memory).__name__, model=model, memory=memory)))
        await model.close()


with tempfile.TemporaryDirectory() as folder:
    os.environ["ANTIPHON_DATABASE_URL"] = f"sqlite:///{folder}/threads.db"
    asyncio.run(main())
