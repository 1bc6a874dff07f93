"""SIPp, the SIP test tool, as the caller."""

import asyncio
import os
import re
from pathlib import Path

import pytest

from antiphon_gateway.network import bind_udp
from antiphon_gateway.phone.sip import user_agent
from tests.support import needs
from tests.support.bridged import stored
from tests.support.phones.office import calls_in_progress, latest_thread, open_office
from tests.support.relays import free_port
from tests.support.servers import until

OFFER = """Content-Type: application/sdp
Content-Length: [len]

v=0
o=- 1 [cseq] IN IP4 [local_ip]
s=-
c=IN IP4 [media_ip]
t=0 0
m=audio [media_port] RTP/AVP 8 96
a=rtpmap:96 telephone-event/8000
a={direction}
"""


def send(method, number, branch, *, tagged=True, direction=None, extra=""):
    retransmit = "" if method == "ACK" else ' retrans="500"'
    body = OFFER.format(direction=direction) if direction else "Content-Length: 0\n"
    return f"""<send{retransmit}><![CDATA[
{method} sip:[service]@[remote_ip]:[remote_port] SIP/2.0
Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=z9hG4bK-[call_number]-{branch}
From: <sip:+15550100@[local_ip]>;tag=[pid]-[call_number]
To: <sip:[service]@[remote_ip]>{"[peer_tag_param]" * tagged}
Call-ID: [call_id]
CSeq: {number} {method}
Contact: <sip:sipp@[local_ip]:[local_port];transport=[transport]>
Max-Forwards: 70
{extra}{body}
]]></send>"""


def expect(status, containing=None):
    check = f"""<action><ereg regexp="{containing}" search_in="body" check_it="true"
        assign_to="found"/><log message="[$found]"/></action>"""
    return f'<recv response="{status}">{check if containing else ""}</recv>'


def invite(number=1, extra=""):
    return send("INVITE", number, f"i{number}", tagged=False, direction="sendrecv", extra=extra)


def answered(number=1):
    return expect(100) + expect(180) + expect(200, "RTP/AVP 8 96") + send("ACK", number, "a")


def pause(milliseconds):
    return f'<pause milliseconds="{milliseconds}"/>'


def bye(number):
    return send("BYE", number, "b") + expect(200)


def reinvite(number, direction, wanted):
    asking = send("INVITE", number, f"i{number}", direction=direction)
    return asking + expect(200, f"a={wanted}") + send("ACK", number, f"a{number}")


async def sipp(client, steps, *options, calls=1):
    """Its statistics. It fails unless every call went by the scenario."""
    Path("call.xml").write_text(f'<?xml version="1.0"?><scenario name="call">{steps}</scenario>')
    process = await asyncio.create_subprocess_exec(
        needs.program("sipp", "sip-tester"),
        f"127.0.0.1:{client.gateway.phone.sip.wire.port}",
        *f"-sf call.xml -m {calls} -l 1 -r 1000 -nostdin -timeout 240 -timeout_error".split(),
        *f"-i 127.0.0.1 -mi 127.0.0.1 -ci 127.0.0.1 -p {free_port()} -mp {free_port()}".split(),
        *options,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = (await process.communicate())[0].decode(errors="replace")
    if re.search(r"raw .*socket", output):
        needs.missing("SIPp sends keys through a raw socket: setcap cap_net_raw+ep $(which sipp)")
    assert process.returncode == 0, output
    return output


@pytest.mark.parametrize("transport", ["u1", "t1"])
async def test_a_normal_call(transport):
    async with open_office() as client:
        await sipp(client, invite() + answered() + pause(1500) + bye(2), "-t", transport)
        thread = await latest_thread(client)
    assert stored(thread)[0][0] == "assistant" and thread.state["caller_number"] == "+15550100"


async def test_a_cancelled_call(monkeypatch):
    monkeypatch.setattr(user_agent, "RING_SECONDS", 30)
    cancel = (
        send("CANCEL", 1, "i1", tagged=False) + expect(200) + expect(487) + send("ACK", 1, "i1")
    )
    async with open_office() as client:
        await sipp(client, invite() + expect(100) + expect(180) + cancel)
        await until(lambda: not client.gateway.phone.sip._legs)
        assert not (await client.request("GET", "/api/v1/threads")).json()["data"]


async def test_hold():
    holds = reinvite(2, "sendonly", "recvonly") + reinvite(3, "inactive", "inactive")
    resume = pause(2500) + reinvite(4, "sendrecv", "sendrecv")
    async with open_office(settings={"media_timeout_seconds": 2}) as client:
        await sipp(client, invite() + answered() + holds + resume + bye(5))


async def test_a_lost_ack():
    late_ack = expect(200) + pause(2500) + send("ACK", 1, "a")
    async with open_office() as client:
        output = await sipp(
            client, invite() + expect(100) + expect(180) + late_ack + pause(2000) + bye(2)
        )
    repeats = re.search(r"200 <-+\s+(?:E-RTD1\s+)?1\s+(\d+)", output)
    assert 1 <= int(repeats[1]) <= 3


async def test_dtmf():
    keys = '<nop><action><exec play_dtmf="4411#,100"/></action></nop>'
    async with open_office() as client:
        await sipp(client, invite() + answered() + keys + pause(4000) + bye(2))
        assert ("user", "(keypad) 4411#") in stored(await latest_thread(client))


async def test_a_refused_caller():
    async with open_office(settings={"sip_allow": "192.0.2.1"}) as client:
        await sipp(client, invite() + expect(403) + send("ACK", 1, "i1"))


@pytest.mark.parametrize("password", ["secret", "guess"])
async def test_a_caller_with_a_password(password):
    challenge = invite() + '<recv response="401" auth="true"/>' + send("ACK", 1, "i1")
    again = invite(2, f"[authentication username=pbx password={password}]\n")
    end = answered(2) + bye(3) if password == "secret" else expect(403) + send("ACK", 2, "i2")
    settings = {"sip_allow": "", "sip_username": "pbx", "sip_password": "secret"}
    async with open_office(settings=settings) as client:
        await sipp(client, challenge + again + end)


async def test_200_calls_in_a_row_leak_no_port_and_no_task(monkeypatch):
    def in_use():
        # The spool opens its one lock at the first slow write, and keeps it.
        spool_lock = any(Path(".antiphon/unsaved").glob("*/lock"))
        return len(asyncio.all_tasks()), len(os.listdir("/dev/fd")) - spool_lock  # noqa: PTH208

    async def calls(count):
        await sipp(client, invite() + answered() + pause(30) + bye(2), calls=count)
        await until(lambda: not (calls_in_progress(client) or client.gateway.phone.sip._legs))

    monkeypatch.setattr(user_agent, "RING_SECONDS", 0)
    async with open_office(settings={"rtp_ports": "21200-21219"}) as client:
        await calls(1)
        tasks, files = in_use()
        await calls(200)
        await until(lambda: in_use()[0] <= tasks and in_use()[1] <= files)
        for port in range(21_200, 21_220):
            bind_udp("127.0.0.1", port).close()
        threads = (await client.request("GET", "/api/v1/threads?limit=100")).json()
        assert len(threads["data"]) == 100 and threads["next"]
