"""Reaching a gateway from the terminal: a running one, or one that lasts as long as the command."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import typer
from websockets import WebSocketException
from websockets.asyncio.client import connect

from antiphon_agents import AntiphonError, ConfigError
from antiphon_agents.errors import first_line

from ..auth import api_key_of
from ..errors import Json
from ..gateway import Gateway
from ..server import serving_privately
from ..settings import Settings
from .caller import Caller, Listen
from .options import agents_in

OFF_THE_PHONE = {
    "sip_listen": None,
    "sip_trunk": None,
    "sip_register": False,
    "audiosocket_listen": None,
}
"""Or it would take the ports and the calls of the gateway that shares its .env."""


class Dialler:
    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._http = http

    async def request(self, method: str, route: str, body: Json | None = None) -> httpx2.Response:
        try:
            response = await self._http.request(method, route, json=body)
        except httpx2.HTTPError as error:
            raise self._unreachable(error) from None
        if not response.is_success:
            raise AntiphonError(_refusal(response))
        return response

    @asynccontextmanager
    async def call(
        self, agent: str | None, listen: Listen, **binding: Any
    ) -> AsyncIterator[Caller]:
        """`binding` is the secret's `thread_id` and `state`."""
        wish = {"session": {"model": agent}, "antiphon": binding | {"error_details": True}}
        secret = (await self.request("POST", "v1/realtime/client_secrets", wish)).json()["value"]
        url = str(self._http.base_url.join("v1/realtime?events=true")).replace("http", "ws", 1)
        # As a browser does, so that a refusal comes as an event.
        protocols: Any = ["realtime", f"openai-insecure-api-key.{secret}"]
        try:
            socket = await connect(url, subprotocols=protocols, proxy=url.startswith("wss") or None)
        except (WebSocketException, OSError) as error:
            raise self._unreachable(error) from None
        async with socket, Caller(socket, listen).connected() as caller:
            yield caller

    def _unreachable(self, error: Exception) -> AntiphonError:
        return ConfigError(f"Cannot reach {self._http.base_url}: {first_line(error)}.")


@asynccontextmanager
async def dialler(app: Path | None, url: str | None, settings: Settings) -> AsyncIterator[Dialler]:
    async with AsyncExitStack() as stack:
        if url:
            url = _root_of(url)
        else:
            logging.getLogger("antiphon_pipeline").setLevel(logging.WARNING)
            agents = await asyncio.to_thread(agents_in, app)  # a file may run a loop of its own
            gateway = Gateway([*agents.values()], settings.model_copy(update=OFF_THE_PHONE))
            try:
                url = await stack.enter_async_context(serving_privately(gateway))
            except AntiphonError:
                raise typer.Exit(1) from None  # it is in the log
        headers = {"Authorization": f"Bearer {sendable(api_key_of(settings))}"}
        try:
            options: Json = {"timeout": 60, "trust_env": url.startswith("https")}
            http = httpx2.AsyncClient(base_url=f"{url}/", headers=headers, **options)
        except httpx2.InvalidURL as error:
            raise ConfigError(f"--url should be like http://localhost:8000: {error}.") from None
        yield Dialler(await stack.enter_async_context(http))


def sendable(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("No header can carry this key. Keep ANTIPHON_API_KEY to plain ASCII.")
    return key


def _root_of(url: str) -> str:
    """From any address of the gateway that a user has at hand: the console's, or an SDK's."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        _ = parts.port  # which checks it
    except ValueError as error:
        raise ConfigError(f"--url should be like http://localhost:8000: {error}.") from None
    path = parts.path.rstrip("/").removesuffix("/realtime").removesuffix("/v1")
    return f"{parts.scheme.replace('ws', 'http')}://{parts.netloc}{path}"


def _refusal(response: httpx2.Response) -> str:
    try:
        message = str(response.json()["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return f"{response.url} answered with status {response.status_code}."
    return f"{message} Set ANTIPHON_API_KEY." if response.status_code == 401 else message
