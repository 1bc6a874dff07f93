"""The files in docker/ agree with the settings, and with one another. No engine is needed."""

import re
from pathlib import Path

import pytest
import yaml

from antiphon_gateway.commands.options import agents_in
from antiphon_gateway.settings import OTHER_VARIABLES, Settings, load_settings
from antiphon_gateway.transports.ice import Ice

DOCKER = Path(__file__).parents[2] / "docker"
ONE_NODE, REPLICAS = "compose.yaml", "compose.replicas.yaml"
GATEWAYS = {ONE_NODE: ["gateway"], REPLICAS: ["gateway", "gateway-2"]}
FILLED_IN = {
    "DOMAIN": "voice.example.com",
    "ANTIPHON_PUBLIC_ADDRESS": "192.0.2.1",
    "ANTIPHON_API_KEY": "key",
    "ANTIPHON_TURN_SECRET": "secret",
    "POSTGRES_PASSWORD": "password",
}
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}")


def services(file):
    """With just enough of Compose's merging: each extends the gateway, or its namesake."""
    text = (DOCKER / file).read_text().replace("!override", "")
    text = VARIABLE.sub(lambda found: found[2] or FILLED_IN[found[1]], text)
    bases, merged = {} if file == ONE_NODE else services(ONE_NODE), {}
    for name, own in yaml.safe_load(text)["services"].items():
        base = bases.get(own.get("extends", {}).get("service", name), {})
        environment = base.get("environment", {}) | own.get("environment", {})
        merged[name] = base | own | {"environment": environment}
    return merged


def address(service):
    return service["networks"]["default"]["ipv4_address"]


def settings_of(service):
    image = re.findall(r"(ANTIPHON_\w+)=(\S+)", (DOCKER / "Dockerfile").read_text())
    with pytest.MonkeyPatch.context() as patch:
        for name, value in [*image, *service["environment"].items()]:
            patch.setenv(name, value)
        return load_settings()


def test_every_variable_is_a_setting():
    files = [file for file in DOCKER.iterdir() if file.is_file() and file.name != ".env"]
    named = {name for file in files for name in re.findall(r"ANTIPHON_\w+", file.read_text())}
    known = {*(f"ANTIPHON_{name.upper()}" for name in Settings.model_fields), *OTHER_VARIABLES}
    assert named and not named - known


def test_what_the_operator_must_give_has_no_default():
    example = (DOCKER / ".env.example").read_text()
    compose = (DOCKER / ONE_NODE).read_text() + (DOCKER / REPLICAS).read_text()
    for name in FILLED_IN:
        assert re.search(f"^(# )?{name}=$", example, re.MULTILINE)
        assert f"${{{name}:?" in compose


@pytest.mark.parametrize("file", GATEWAYS)
def test_each_gateway_can_be_reached_and_has_time_to_drain(file):
    found, taken = services(file), set()
    gateways, upstreams = [found[name] for name in GATEWAYS[file]], []
    for gateway in gateways:
        settings = settings_of(gateway)
        ports = Ice.of(settings).ports
        span = f"{ports[0]}-{ports[-1]}"
        assert gateway["ports"] == [f"0.0.0.0:{span}:{span}/udp"]
        assert taken.isdisjoint(ports)
        taken.update(ports)
        assert [*map(str, settings.trusted_proxies)] == [f"{address(found['caddy'])}/32"]
        assert int(gateway["stop_grace_period"].removesuffix("s")) > settings.drain_seconds + 15
        upstreams.append(f"{address(gateway)}:{settings.port}")
    assert found["caddy"]["environment"]["GATEWAYS"].split() == upstreams


def test_the_worker_shares_the_database_and_has_work():
    found = services(REPLICAS)
    shared = {settings_of(found[name]).database_url for name in [*GATEWAYS[REPLICAS], "worker"]}
    assert shared == {"postgresql://antiphon:password@postgres/antiphon"}
    assert any(agent.consults for agent in agents_in(DOCKER / "app/antiphon.yaml").values())


def test_the_relay_reaches_only_the_gateways():
    found = services(REPLICAS)
    allowed = "-".join(address(found[name]) for name in GATEWAYS[REPLICAS])
    options = [*found["coturn"]["command"], *(DOCKER / "turnserver.conf").read_text().splitlines()]
    assert [each for each in options if "allowed-peer" in each] == [f"--allowed-peer-ip={allowed}"]
    assert {"use-auth-secret", "denied-peer-ip=0.0.0.0-255.255.255.255", "no-tcp-relay"} < {
        *options
    }
