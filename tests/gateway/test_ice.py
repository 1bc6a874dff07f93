"""WebRTC behind NAT and firewalls."""

import asyncio
import re
import time

import httpx2
import pytest
from aioice import stun, turn

from antiphon_agents import ConfigError
from antiphon_gateway.network import bind_udp, receive_datagrams
from tests.support import webrtc
from tests.support.relays import coturn, free_port
from tests.support.servers import open_gateway
from tests.support.webrtc import webrtc_call


def two_ports():
    first = free_port()
    return first, first + 1


async def test_a_call_comes_through_the_public_address_to_a_port_in_the_range(monkeypatch):
    """127.0.0.2 stands in for a cloud's address, which maps each port to the same one of ours."""
    ports, description, carried = two_ports(), webrtc.RTCSessionDescription, []

    async def map_port(port):
        def carry(data, source):
            carried.append(source)
            outer.sendto(data, carried[0] if source == inner else inner)

        inner, outer = (
            ("127.0.0.1", port),
            await receive_datagrams(bind_udp("127.0.0.2", port), carry),
        )
        return outer

    def from_outside(sdp, kind):
        return description(re.sub(r"a=candidate:.* typ host\r\n", "", sdp), kind)

    async def send_no_candidates(method, path, credential, content, **options):
        return await request(
            method,
            path,
            credential,
            content=from_outside(content, "offer").sdp.replace("a=end-of-candidates\r\n", ""),
            **options,
        )

    monkeypatch.setattr(webrtc, "RTCSessionDescription", from_outside)
    mappings = [await map_port(port) for port in ports]
    async with open_gateway(webrtc_ports=ports, public_address="127.0.0.2") as client:
        request, client.request = client.request, send_no_candidates
        async with webrtc_call(client) as caller:
            await caller.say("hello there")
            assert await caller.reply() == "Fine."
    for mapping in mappings:
        mapping.close()
    assert len(carried) > 50


async def test_with_no_port_left_a_call_is_refused_until_one_is_free():
    async with open_gateway(webrtc_ports=two_ports()) as client, webrtc_call(client):
        async with webrtc_call(client) as second:
            with pytest.raises(httpx2.HTTPStatusError, match="503") as raised:
                await webrtc_call(client).__aenter__()
            assert raised.value.response.json()["error"]["code"] == "no_free_port"
            await client.request("POST", f"{second.answer.headers['location']}/hangup")
        await asyncio.sleep(0.5)
        async with webrtc_call(client) as third:
            assert third.kinds == ["session.created"]


async def test_coturn_takes_our_credentials_until_they_expire(monkeypatch):
    async def allocate():
        response = await client.request("GET", "/v1/realtime/ice_servers", await client.mint())
        plain, relay = response.json()["ice_servers"]
        assert plain == {"urls": "stun:127.0.0.1:9"} and "s3cret" not in response.text
        account = ("127.0.0.1", int(url.rpartition(":")[2])), relay["username"], relay["credential"]
        (await turn.create_turn_endpoint(asyncio.DatagramProtocol, *account))[0].close()

    async with (
        coturn("s3cret") as url,
        open_gateway(ice_servers=f"stun:127.0.0.1:9, {url}", turn_secret="s3cret") as client,
    ):
        assert (await client.request("GET", "/v1/realtime/ice_servers", None)).status_code == 401
        await allocate()
        earlier = time.time() - 310
        monkeypatch.setattr(time, "time", lambda: earlier)
        with pytest.raises(stun.TransactionFailed, match="401"):
            await allocate()


@pytest.mark.parametrize(
    ("servers", "words"), [("turn:127.0.0.1", "TURN_SECRET"), ("127.0.0.1:3478", "like stun:")]
)
async def test_a_wrong_setting_is_explained(servers, words):
    with pytest.raises(ConfigError, match=words):
        await open_gateway(ice_servers=servers).__aenter__()
