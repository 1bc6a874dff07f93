"""What the operator reads when the gateway is ready."""

import logging
from urllib.parse import quote

from aiosipua.utils import format_addr

from antiphon_agents import Agent
from antiphon_agents.models.providers import STARTER_MODEL

from .gateway import Gateway

logger = logging.getLogger(__name__)


def announce_ready(gateway: Gateway, port: int) -> None:
    """A JSON log is for machines, and gets no link with a key in it."""
    if gateway.is_worker or gateway.settings.log_format == "json":
        role = "worker" if gateway.is_worker else "gateway"
        logger.info("The %s %s is ready on port %d.", role, gateway.replicas.id, port)
    else:
        print(banner(gateway, port), flush=True)


def banner(gateway: Gateway, port: int) -> str:
    settings = gateway.settings
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    # A key that the operator set stays out of the log. The page asks for it.
    fragment = "" if settings.api_key else f"#key={quote(gateway.api_key)}"
    models = {name: _answerer(gateway, agent) for name, agent in gateway.agents.items()}
    speech = gateway.engines.speech_choice
    lines = [
        "Antiphon is ready.",
        "",
        f"  Talk to it:  http://{address}/{fragment}",
        f"  For SDKs:    http://{address}/v1",
        *(f"  Agent:       {name}, on {model}" for name, model in models.items()),
        *[f"  Speech:      {speech.stt}, {speech.tts}"] * bool(gateway.engines.on_cascade),
        *(f"  Phone:       {way}" for way in _phone_ways(gateway, f"http://{address}")),
    ]
    if STARTER_MODEL in models.values():
        lines += [
            "",
            "This is the embedded language model: a small starter model.",
            "For a better one, set a key such as OPENAI_API_KEY, or pass --llm ollama:qwen3",
        ]
    return "\n".join(["", *lines, ""])


def _answerer(gateway: Gateway, agent: Agent) -> str:
    if gateway.engines.is_bridged(agent):
        return f"the bridge to {gateway.engines.upstream.url.host}"
    return gateway.runtime.model(agent.model).name


def _phone_ways(gateway: Gateway, local_url: str) -> list[str]:
    phone, root = gateway.phone, gateway.settings.public_url or local_url
    ways = [f"POST {root}/phone/{carrier.name}" for carrier in phone.carriers if carrier.secret]
    if phone.sip:
        ways.append(f"SIP at {format_addr(phone.sip.wire.host, phone.sip.wire.port)}")
    if phone.audiosocket:
        ways.append(
            f"AudioSocket at {format_addr(*phone.audiosocket.sockets[0].getsockname()[:2])}"
        )
    return ways
