"""A client's choice of voice and speed, as it sounds."""

import numpy as np

from antiphon_agents import Agent
from antiphon_gateway.gateway import Gateway
from tests.support.fake_model import FakeModel
from tests.support.servers import open_gateway


async def test_a_call_is_spoken_in_the_mapped_voice_and_at_its_speed():
    async def spoken(**output):
        async with client.call() as caller:
            await caller.update(audio={"output": output})
            await caller.write("Hello.")
            await caller.reply()
        spectrum = np.abs(np.fft.rfft(caller.audio.waveform, 5 * 24_000)) ** 2
        return caller.audio.seconds, spectrum[: 5 * 140].sum() / spectrum.sum()

    agent = Agent("helper", model=FakeModel("We are open all day long."))
    voices = "echo=piper:en_US-john-medium"
    async with open_gateway(agent, kind=Gateway, voices=voices) as client:
        usual, mapped, slow = [
            await spoken(**output) for output in ({}, {"voice": "echo"}, {"speed": 0.5})
        ]
    assert mapped[1] > 5 * usual[1], "A man's voice has more power below 140 Hz."
    assert slow[0] > 1.3 * usual[0]
