"""Settings, and the agent's own phone tools."""

import asyncio
import os
import socket
from pathlib import Path

import pytest

from antiphon_agents import Agent, ConfigError, ToolContext, ToolError, load_agents, tool
from antiphon_gateway.banner import banner
from antiphon_gateway.gateway import Gateway
from antiphon_gateway.phone.router import number_in
from antiphon_gateway.settings import load_settings
from tests.support.fake_model import FakeModel, calls
from tests.support.phones.carriers import Twilio
from tests.support.phones.office import greeted, open_office, said
from tests.support.servers import open_gateway


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ANTIPHON_SIP_LISTEN", "5060", "ANTIPHON_SIP_ALLOW"),
        ("ANTIPHON_SIP_LISTEN", "everywhere", "0.0.0.0:5060"),
        ("ANTIPHON_SIP_ALLOW", "pbx.lan", "pbx.lan"),
        ("ANTIPHON_SIP_USERNAME", "pbx", "ANTIPHON_SIP_PASSWORD"),
        ("ANTIPHON_SIP_TRUNK", "sip.example.test", "sip:account@"),
        ("ANTIPHON_SIP_TRUNK", "me@sip.example.test;transport=tls", "udp or tcp"),
        ("ANTIPHON_SIP_REGISTER", "true", "ANTIPHON_SIP_TRUNK"),
        ("ANTIPHON_AUDIOSOCKET_LISTEN", "9092", "ANTIPHON_AUDIOSOCKET_ALLOW"),
        ("ANTIPHON_RTP_PORTS", "10001-10002", "10000-10999"),
        ("ANTIPHON_PUBLIC_URL", "voice.example.test", "https://"),
        ("ANTIPHON_FALLBACK_NUMBER", "the desk", "phone number"),
        ("ANTIPHON_DIAL_PREFIXES", "+", "1555"),
        ("TELNYX_PUBLIC_KEY", "KEY0123", "not the API key"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_says_what_to_write(name, value, cause):
    os.environ[name] = value
    with pytest.raises(ConfigError, match=cause):
        Gateway([Agent("helper")], load_settings())


async def test_a_port_in_use_stops_the_start():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        async with open_gateway(sip_listen=taken.getsockname()[1], sip_allow="::1") as client:
            with pytest.raises(ConfigError, match="ANTIPHON_SIP_LISTEN"):
                await client.gateway.start()


async def test_the_banner_says_where_to_call():
    async with open_office(settings={"public_url": "https://voice.example.test"}) as client:
        text = banner(client.gateway, 8000)
    assert "POST https://voice.example.test/phone/twilio" in text and "SIP at 127.0.0.1:" in text


def test_numbers_in_yaml_stay_as_they_were_typed():
    Path("antiphon.yaml").write_text(
        "agents:\n  desk:\n    phone_numbers: [+44 (0)20 7946 0000, 0100]\n"
        "    transfer_targets: {sales: 007, night: sip:night@pbx.lan}\n"
    )
    desk = load_agents("antiphon.yaml")["desk"]
    assert desk.phone_numbers == ("+442079460000", "0100")
    assert desk.transfer_targets == {"sales": "007", "night": "sip:night@pbx.lan"}
    with pytest.raises(ConfigError, match="both have the number"):
        Gateway([desk, Agent("other", phone_numbers="0100")], load_settings())
    with pytest.raises(ConfigError, match="phone number"):
        Agent("desk", transfer_targets={"sales": "sip:a@b>\r\nVia: x"})


@pytest.mark.parametrize(
    ("address", "number"),
    [
        ("sip:%2B15550100;npdi@pbx.test;user=phone", "+15550100"),
        ("tel:+1-555-0100;phone-context=x", "+15550100"),
        ("sip:pbx.test", ""),
        ("client:alice", "client:alice"),
    ],
)
def test_the_number_in_an_address(address, number):
    assert number_in(address) == number


async def test_a_transfer_goes_only_to_a_configured_target():
    answers = calls("transfer_call", target="+19005550100"), "Sorry."
    office = open_office(*answers, transfer_targets={"sales": "+15550123"}, allow_end_call=False)
    async with office as client, Twilio(client) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        await said(thread, "Sorry.")
    assert client.far_end.shown()[-1] == ("tool", "The target must be one of: sales.")
    assert [each.name for each in client.far_end.requests[0].tools] == ["transfer_call"]
    assert not phone.transfers and "15550123" not in str(client.far_end.requests)


@pytest.mark.parametrize("in_text", [True, False])
async def test_a_caller_who_speaks_up_in_the_farewell_is_not_hung_up_on(in_text):
    words = "one two three four five six " * 8
    farewell = [words, calls("end_call")] if in_text else calls("end_call", last_words=words)
    async with open_office(farewell, "Good.") as client, Twilio(client) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        await phone.hears(1.5)
        await phone.say("stop")
        await said(thread, "Good.")
        assert not phone.ending


@pytest.mark.parametrize("fails", [False, True])
async def test_hanging_up_beside_another_tool(fails):
    @tool(holding_phrase="Hold on.")
    async def book() -> str:
        """Book a table."""
        await asyncio.sleep(0.3)
        if fails:
            raise ToolError("No table is free.")
        return "Booked."

    both = [calls("book"), calls("end_call", last_words="Bye.")]
    async with open_office(both, "Sorry.", tools=[book]) as client, Twilio(client) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        await said(thread, "Sorry." if fails else "Bye.")
        assert not phone.ending if fails else await phone.ended() == "hangup"


async def test_of_a_hang_up_and_a_transfer_only_the_transfer_is_done_and_the_state_stays():
    both = [calls("end_call"), calls("transfer_call", target="sales")]
    async with (
        open_office(both, "Sorry.", transfer_targets={"sales": "1"}) as client,
        Twilio(client) as phone,
    ):
        thread, phone.dial_status = await greeted(phone), "busy"
        thread.state["caller_number"] = "corrected"
        await phone.press("#")
        await said(thread, "Sorry.")
    assert (phone.transfers, phone.ending, thread.state["caller_number"]) == (
        ["1"],
        None,
        "corrected",
    )
    assert sum(bool(message.tool_result) for message in thread.messages) == 2


async def test_off_the_phone_there_are_no_phone_tools_and_no_digits():
    @tool
    async def check_pin(context: ToolContext) -> str:
        """Check the caller's PIN."""
        return await context.collect_digits(4)

    model = FakeModel(calls("check_pin"), "Sorry.")
    agent = Agent("helper", model=model, tools=[check_pin], transfer_targets={"sales": "1"})
    async with open_gateway(agent) as client, client.call() as caller:
        await caller.write("Hello.")
        await caller.reply()
    assert [each.name for each in model.requests[0].tools] == ["check_pin"]
    assert model.shown()[-1] == ("tool", "Only a caller on the phone can type digits.")
