"""Real servers on loopback ports, inside the test's event loop."""

import asyncio
import inspect
import json
import ssl
from contextlib import asynccontextmanager, suppress

import httpx2
import uvicorn
import websockets

from antiphon_agents import Agent
from antiphon_gateway import server
from antiphon_gateway.gateway import Gateway
from antiphon_gateway.network import listen
from antiphon_gateway.settings import load_settings

from .caller import Caller
from .fake_model import FakeModel
from .fake_speech import fake_speech

KEY = "test-key"


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (await met if inspect.isawaitable(met := condition()) else met):
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(web_server, port=0):
    """Yields the address."""
    with listen("127.0.0.1", port) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(web_server.serve([listener]))
        while not (web_server.started or serving.done()):
            await asyncio.sleep(0.01)
        try:
            yield address
        finally:
            web_server.should_exit = True
            await serving


def serving(app):
    return running(
        uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    )


class FakeSpeechGateway(Gateway):
    async def _load_speech(self):
        return fake_speech()


def http_client(headers=None):
    """With no certificates: loading them for each request would take longer than the request."""
    no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncClient(headers=headers, verify=no_roots, trust_env=False, timeout=30)


class Client:
    """Of a gateway."""

    def __init__(self, url, gateway=None):
        self.url, self.gateway = url, gateway

    async def request(self, method, path, credential=KEY, headers=None, **options):
        headers = (bearer(credential) if credential else {}) | (headers or {})
        async with http_client() as http:
            return await http.request(method, self.url + path, headers=headers, **options)

    async def mint(self, **body):
        response = await self.request("POST", "/v1/realtime/client_secrets", json=body)
        return response.raise_for_status().json()["value"]

    async def get(self, path):
        return (await self.request("GET", path)).raise_for_status().json()

    async def history(self, thread_id):
        """As it is stored."""
        history = (await self.get(f"/api/v1/threads/{thread_id}"))["history"]
        return [(message["role"], message["content"]) for message in history if message["content"]]

    async def refusal(self, credential=KEY, query=""):
        """The response to a call that is not let in."""
        try:
            await (await self.connect(credential, query)).close()
        except websockets.InvalidStatus as refused:
            return refused.response
        return None

    def connect(self, credential=KEY, query="", **options):
        url = f"{self.url.replace('http', 'ws')}/v1/realtime?{query}"
        headers = bearer(credential) if credential else {}
        return websockets.connect(url, additional_headers=headers, proxy=None, **options)

    @asynccontextmanager
    async def call(self, credential=KEY, query="", **options):
        async with self.connect(credential, query, **options) as socket:
            caller = Caller(socket.send)
            caller.socket = socket

            async def read():
                with suppress(websockets.ConnectionClosed):
                    async for text in socket:
                        caller.take(json.loads(text))

            reading = asyncio.create_task(read())
            try:
                yield caller
            finally:
                await socket.close()
                await reading


@asynccontextmanager
async def open_gateway(*agents, kind=FakeSpeechGateway, port=0, **settings):
    settings = load_settings(**{"api_key": KEY, "webrtc_addresses": "127.0.0.1"} | settings)
    gateway = kind(agents or [Agent("helper", model=FakeModel())], settings)
    async with running(server.create_server(gateway), port) as url:
        yield Client(url, gateway)
