"""The doctor's checks. Each gives what it found, or raises an error that says what to fix."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from aioice import stun, turn
from aiortc.rtcicetransport import parse_stun_turn_uri

from antiphon_agents import Agent, ConfigError, Message, ModelError, StorageError
from antiphon_agents.asking import ask
from antiphon_agents.errors import first_line, suggest
from antiphon_agents.models.base import ModelRequest
from antiphon_agents.models.providers import STARTER_MODEL, ModelChoice
from antiphon_agents.storage import sql
from antiphon_pipeline.engines.bridge.connection import Lost, open_connection, refusal

from .. import tables
from ..errors import Json
from ..gateway import Gateway
from ..network import bind_udp, cannot_listen, listen
from ..settings import OTHER_VARIABLES, Settings
from .dialling import sendable

Check = Callable[[], Awaitable[str]]

SHORTEST_KEY = 16
MODEL_SECONDS, ICE_SECONDS = 30, 3


def checks_of(gateway: Gateway) -> Iterator[tuple[str, Check]]:
    engines, settings = gateway.engines, gateway.settings
    yield "Settings", _names
    yield "API key", partial(_key, gateway)
    yield "Database", partial(_database, gateway)
    yield "Port", partial(_tcp, settings.host, settings.port, "--host or --port")
    for name, wanted in (
        ("SIP", settings.sip_listen),
        ("AUDIOSOCKET", settings.audiosocket_listen),
    ):
        if wanted:
            where = wanted.host or settings.host, wanted.port, f"ANTIPHON_{name}_LISTEN"
            yield "Port", partial(_tcp, *where)
            yield from [("Port", partial(_udp, *where))] * (name == "SIP")
    yield "WebRTC", partial(_webrtc, gateway)
    for server in gateway.ice.servers_for_browser():
        if server["urls"].startswith("turn"):
            yield "TURN", partial(_relay, server)
    for choice in dict.fromkeys(engines.language_models):
        yield "Model", partial(_model, gateway, choice)
    if any(map(engines.is_bridged, gateway.agents.values())):
        yield "Bridge", partial(_upstream, gateway)
    if engines.on_cascade:
        yield "Speech", partial(_speech, gateway)
    for agent in engines.all_agents:
        yield "Tools", partial(_tools, agent)


async def _names() -> str:
    known = [*(f"ANTIPHON_{name.upper()}" for name in Settings.model_fields), *OTHER_VARIABLES]
    given = sorted(name for name in os.environ if name.upper().startswith("ANTIPHON_"))
    for name in (name for name in given if name.upper() not in known):
        if (fix := suggest(name, known)).startswith("Did"):  # others may be the operator's own
            raise ConfigError(f"{name} is no setting. {fix}")
    return ", ".join(given) or "the defaults"


async def _key(gateway: Gateway) -> str:
    if len(sendable(gateway.api_key)) < SHORTEST_KEY:
        raise ConfigError(
            f"It is easy to guess. Give ANTIPHON_API_KEY {SHORTEST_KEY} characters or more."
        )
    return (
        "from ANTIPHON_API_KEY" if gateway.settings.api_key else f"in {gateway.settings.data_dir}"
    )


async def _database(gateway: Gateway) -> str:
    try:
        for migrations in (sql.MIGRATIONS, tables.MIGRATIONS):
            await gateway.store.database.rehearse(*migrations)
    except StorageError as error:
        raise ConfigError(f"{error} Check --database-url, and that its server runs.") from None
    return gateway.store.database.name


async def _tcp(host: str, port: int, setting: str) -> str:
    listen(host, port, f"{setting}, or stop what uses it").close()
    return f"TCP {port} on {host} is free"


async def _udp(host: str, port: int, setting: str) -> str:
    try:
        bind_udp(host, port).close()
    except OSError as error:
        raise cannot_listen(host, port, error, setting) from None
    return f"UDP {port} on {host} is free"


async def _webrtc(gateway: Gateway) -> str:
    ice, ports = gateway.ice, gateway.settings.webrtc_ports
    for address in ice.addresses or ["127.0.0.1"]:
        if not (bound := ice.bind(address)):
            raise ConfigError(
                f"No UDP port can be opened on {address}. ANTIPHON_WEBRTC_ADDRESSES takes this "
                "machine's own addresses; one that is mapped to it goes in ANTIPHON_PUBLIC_ADDRESS."
            )
        bound.close()
    where = f"UDP {ports[0]}-{ports[1]}" if ports else "any UDP port"
    return f"on {where}, which a firewall has to let in"


async def _relay(server: Json) -> str:
    url = parse_stun_turn_uri(server["urls"])
    account = (url["host"], url["port"]), server["username"], server["credential"]
    try:
        async with asyncio.timeout(ICE_SECONDS):
            relay, _ = await turn.create_turn_endpoint(
                asyncio.DatagramProtocol,
                *account,
                ssl=url["scheme"] == "turns",
                transport=url["transport"],
            )
    except stun.TransactionFailed as error:
        raise ConfigError(
            f"{server['urls']} refused us: {error}. Check ANTIPHON_TURN_SECRET."
        ) from None
    except (stun.TransactionError, OSError) as error:
        cause = first_line(error)
        raise ConfigError(
            f"{server['urls']} does not answer ({cause}). Check its address."
        ) from None
    relay.close()
    return f"{server['urls']} takes our credentials"


async def _model(gateway: Gateway, choice: ModelChoice) -> str:
    model = gateway.runtime.model(choice)
    request = ModelRequest([Message.of("user", "Say hello.")], max_output_tokens=16)
    try:
        async for _ in ask(model, request, MODEL_SECONDS):
            pass
    except ModelError as error:
        raise ConfigError(f"{error} Check its name, its key and --llm-base-url.") from None
    advice = ". It is a small starter model: for a better one, set --llm or a provider's key"
    return f"{model.name} answers{advice * (model.name == STARTER_MODEL)}"


async def _upstream(gateway: Gateway) -> str:
    upstream = gateway.engines.upstream
    try:
        async with open_connection(upstream, upstream.url) as connection:
            if (event := await connection.expect("session.created"))["type"] == "error":
                raise refusal(upstream, event)
    except Lost as error:
        fix = "Check --upstream-url and OPENAI_API_KEY."
        raise ConfigError(f"{upstream.url.host} is unavailable: {error}. {fix}") from None
    return f"{upstream.url.host} opens a session"


async def _speech(gateway: Gateway) -> str:
    gateway.engines.use(await gateway.speech())
    choice = gateway.engines.speech_choice
    return f"{choice.stt} and {choice.tts} work"


async def _tools(agent: Agent) -> str:
    return f"{agent.name}: {', '.join(spec.name for spec in await agent.list_tools()) or 'none'}"
