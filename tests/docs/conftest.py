import asyncio
import socket

import numpy as np
import pytest

from antiphon_agents.knowledge import embedding
from antiphon_agents.runtime import current_runtime
from antiphon_gateway.gateway import Gateway
from antiphon_pipeline.speech.base import Speech
from antiphon_pipeline.speech.whole import transcribe_file
from tests.support import fake_speech

from .providers import open_providers


def pytest_asyncio_loop_factories(config, item):
    return {"asyncio": asyncio.new_event_loop}  # uvloop would connect past `own_servers_only`


@pytest.fixture
def own_servers_only(monkeypatch):
    """Refuses any address where this test does not listen, such as a developer's own gateway.

    Returns those that it refused, since a failure to connect is often caught.
    """
    bind, connect, look_up = socket.socket.bind, socket.socket.connect, socket.getaddrinfo
    own, refused = set(), []

    def refuse(address):
        refused.append(address)
        raise ConnectionRefusedError(f"{address} needs a stand-in in tests/docs/setups.py.")

    def noting_bind(self, address):
        bind(self, address)
        own.add(self.getsockname())

    def checked_connect(self, address):
        return connect(self, address) if address in own else refuse(address)

    def checked_look_up(host, *arguments, **options):
        is_loopback = host in ("127.0.0.1", b"127.0.0.1")
        return look_up(host, *arguments, **options) if is_loopback else refuse(host)

    monkeypatch.setattr(socket.socket, "bind", noting_bind)
    monkeypatch.setattr(socket.socket, "connect", checked_connect)
    monkeypatch.setattr(socket, "getaddrinfo", checked_look_up)
    monkeypatch.setenv("no_proxy", "*")
    return refused


class WhistlingVoice(fake_speech.Voice):
    """The fake transcriber understands it, so it can be the caller of a scenario."""

    async def synthesize(self, text, speed, due):
        return fake_speech.speech(text)


@pytest.fixture
async def script(own_folder_and_environment, own_servers_only, monkeypatch):
    """That of the language models. Speech and embeddings are fakes too, in any gateway."""
    voice = WhistlingVoice()
    speech = Speech(fake_speech.Detector, fake_speech.Transcriber(), voice, {voice.name: voice})

    async def load_speech(_):
        return speech

    def embed(texts):
        return np.full((len(texts), embedding.WIDTH), embedding.WIDTH**-0.5, np.float32)

    monkeypatch.setattr(Gateway, "_load_speech", load_speech)
    monkeypatch.setattr(embedding, "_embed", embed)
    monkeypatch.setattr(fake_speech, "_words", [])  # there are few pitches, and other tests
    async with open_providers() as script:
        current_runtime().transcriber = lambda samples: transcribe_file(speech, samples)
        yield script
    assert not own_servers_only
