"""A call with no network: the real call, engine and agent behind an in-memory link."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial

from pydantic_core import to_json

from antiphon_agents import Agent, Thread
from antiphon_gateway.calls.record import CallRecord
from antiphon_gateway.limits import Limits
from antiphon_gateway.realtime.call import Call
from antiphon_gateway.realtime.session import Rules
from antiphon_gateway.transports.websocket import WebSocketLink
from antiphon_pipeline.engines.cascade.engine import Cascade

from .caller import Caller
from .fake_model import FakeModel
from .fake_speech import fake_speech


class Line(Caller):
    pace = WebSocketLink.pace
    largest_event_bytes = WebSocketLink.largest_event_bytes

    def __init__(self, model, speech, thread):
        self.inbox = asyncio.Queue()
        super().__init__(self.inbox.put)
        self.model, self.speech, self.thread = model, speech, thread

    @property
    def stored(self):
        return [(message.role, message.text) for message in self.thread.messages if message.text]


class _Link:
    speaker = None

    def __init__(self, line):
        self.pace, self.largest_event_bytes = line.pace, line.largest_event_bytes
        self.send = lambda event: line.take(json.loads(to_json(event)))


@asynccontextmanager
async def open_line(
    *answers, speech=None, thread=None, speculate=True, limits=None, **agent_options
):
    model = FakeModel(*answers, first_token_seconds=0.25)
    line = Line(model, speech or fake_speech(), thread or Thread())
    agent = Agent("helper", model=model, **agent_options)
    rules = Rules(agent, set(line.speech.voices), line.speech.voice(agent.voice).name)
    cascade = partial(Cascade, agent, line.thread, line.speech)
    engine = partial(cascade, pace=line.pace, speculate=speculate)
    times = {"first_at": 0, "created_at": 0, "expires_at": 3600}
    record = CallRecord(agent=agent.name, thread_id=line.thread.id, transport="websocket", **times)
    call = Call(
        rules,
        rules.first_session(line.thread.id),
        line.thread,
        _Link(line),
        engine,
        record,
        limits or Limits(),
    )

    async def read():
        while True:
            await call.receive(await line.inbox.get())

    hung_up = asyncio.Event()
    running = asyncio.create_task(call.run(read(), hung_up.wait()))
    try:
        await line.next("session.created", muted=True)
        yield line
    finally:
        hung_up.set()
        await running
