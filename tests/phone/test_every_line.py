"""What holds on every kind of line, against peers that buffer and play in real time."""

import asyncio

import pytest

from antiphon_agents import Agent, ToolContext, tool
from tests.support.bridged import stored
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import WORD_SECONDS
from tests.support.phones.asterisk import AudioSocket, ChanWebSocket, OlderChanWebSocket
from tests.support.phones.carriers import Plivo, Telnyx, Twilio
from tests.support.phones.handset import CALLER, DIALLED
from tests.support.phones.office import calls_in_progress, greeted, heard, open_office, said
from tests.support.phones.sip import SipPhone
from tests.support.servers import until

PEERS = [Twilio, Telnyx, Plivo, AudioSocket, ChanWebSocket, SipPhone]
COUNTING = "one two three four five six " * 8
TARGETS = {"sales": "+1 (555) 0123"}


@pytest.mark.parametrize(
    ("kind", "engine"),
    [
        *((kind, "cascade") for kind in (*PEERS, OlderChanWebSocket)),
        *((kind, "bridge") for kind in (Twilio, AudioSocket, SipPhone)),
    ],
)
async def test_a_turn_barge_in_keys_and_hang_up(kind, engine):
    answers = COUNTING, "Good.", "Fine."
    async with open_office(*answers, engine=engine) as client, kind(client) as phone:
        thread = await greeted(phone)
        await phone.say("hello there")
        await phone.hears(6 * WORD_SECONDS)
        await phone.say("stop")
        await heard(phone, thread, "Good.")
        await phone.press("12#")
        await heard(phone, thread, "Fine.")
        await phone.hang_up()
        await until(lambda: not calls_in_progress(client))
    greeting, turn, cut, *rest = (text for _, text in stored(thread))
    assert (greeting, turn) == ("Hello there.", "hello there")
    assert rest == ["stop", "Good.", "(keypad) 12#", "Fine."]
    assert COUNTING.startswith(cut) and 2 < len(cut.split()) < 40
    assert phone.clears == (kind not in (AudioSocket, SipPhone))
    assert thread.state == {"caller_number": CALLER, "agent_number": DIALLED}


@pytest.mark.parametrize("kind", [Twilio, Plivo, ChanWebSocket])
async def test_the_thread_has_what_the_marks_say_was_heard(kind):
    async with open_office(greeting=COUNTING) as client, kind(client, delay=2) as phone:
        await phone.hears(2 * WORD_SECONDS)
        await phone.press("1")
        thread = await greeted(phone)
        await until(lambda: phone.clears)
    recorded = len(thread.messages[0].text.split()) * WORD_SECONDS
    assert recorded == pytest.approx(phone.heard_seconds, abs=0.9)


@pytest.mark.parametrize(
    ("kind", "delay", "engine"),
    [
        (Twilio, 1, "cascade"),
        (Plivo, 1, "bridge"),
        (AudioSocket, 0, "cascade"),
        (SipPhone, 0, "cascade"),
    ],
)
async def test_the_farewell_is_heard_before_the_call_ends(kind, delay, engine):
    farewell = ["Good bye for now.", calls("end_call", last_words="Not this too.")]
    async with open_office(farewell, engine=engine) as client, kind(client, delay=delay) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        assert await phone.ended() == "hangup"
    assert phone.heard_seconds == pytest.approx(6 * WORD_SECONDS, abs=0.15)
    assert thread.messages[-1].tool_result.output == "The call is over."


@pytest.mark.parametrize("kind", PEERS)
async def test_a_transfer_that_fails_returns_to_the_agent_and_the_next_succeeds(kind):
    transfer = calls("transfer_call", target="sales", last_words="Hold on.")
    answers = transfer, "Sorry.", transfer
    async with open_office(*answers, transfer_targets=TARGETS) as client, kind(client) as phone:
        thread, phone.dial_status = await greeted(phone), "busy"
        await phone.press("#")
        await said(thread, "Sorry.")
        phone.dial_status = "answered"
        await phone.press("#")
        assert await phone.ended() == "hangup"
    assert phone.transfers == ["+15550123"] * 2
    assert phone.heard_seconds == pytest.approx(7 * WORD_SECONDS, abs=0.2)
    failure = "(The transfer failed: the line is busy. The caller is back with you.)"
    texts = ["Hello there.", "(keypad) #", "Hold on.", failure, "Sorry.", "(keypad) #", "Hold on."]
    assert [text for _, text in stored(thread)] == texts


@pytest.mark.parametrize("kind", [Twilio, Plivo, AudioSocket, SipPhone])
@pytest.mark.parametrize("fallback", [None, "+15550123"])
async def test_at_capacity_a_caller_gets_a_busy_signal_or_the_fallback(kind, fallback):
    settings = {"phone_lines": 1, "fallback_number": fallback}
    async with open_office(settings=settings) as client:
        async with Telnyx(client) as first, kind(client) as second:
            assert await second.ended() == ("hangup" if fallback else "busy")
            assert second.transfers == [fallback] * bool(fallback)
            await first.hang_up()
            await until(lambda: not client.gateway.phone._phone_router._taken_until)
        async with kind(client) as third:
            await third.hears(0.1)


@pytest.mark.parametrize("kind", [Plivo, ChanWebSocket, SipPhone])
async def test_the_dialled_number_picks_the_agent(kind):
    billing = Agent("billing", model=FakeModel(), phone_numbers="+1 555-0142", client_layer=False)
    async with open_office(others=[billing]) as client, kind(client, dialled="+15550142") as phone:
        thread = await greeted(phone)
    assert (thread.messages[0].name, thread.messages[0].text) == (
        "billing",
        "Hello, how can I help you?",
    )


@pytest.mark.parametrize(
    ("kind", "engine"),
    [(Twilio, "cascade"), (AudioSocket, "cascade"), (SipPhone, "cascade"), (SipPhone, "bridge")],
)
async def test_a_tool_collects_digits_that_nothing_else_sees(kind, engine, caplog, tmp_path):
    typed = []

    @tool(holding_phrase="Type it now.")
    async def check_pin(context: ToolContext) -> str:
        """Check the caller's PIN."""
        typed.append(await context.collect_digits(6))
        return "It is right."

    office = open_office(calls("check_pin"), "Good.", tools=[check_pin], engine=engine)
    async with office as client, kind(client) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        await said(thread, "Type it now.")
        await phone.say("one two")
        await phone.press("907153907153#")
        await said(thread, "Good.")
    assert typed == ["907153"]
    assert [text for role, text in stored(thread) if role == "user"] == ["(keypad) #"]
    sent = client.far_end.requests if engine == "cascade" else client.far_end.session.items
    assert "907153" not in f"{sent} {caplog.text}"
    assert not any(b"907153" in file.read_bytes() for file in tmp_path.rglob("*.db"))


@pytest.mark.parametrize("kind", [Twilio, AudioSocket, SipPhone])
async def test_a_peer_that_goes_quiet_is_hung_up_on_and_the_next_call_goes_on(kind):
    async def nothing(_):
        pass

    async with (
        open_office(settings={"media_timeout_seconds": 1.5}) as client,
        Plivo(client) as other,
    ):
        thread = await greeted(other)
        async with kind(client) as phone:
            phone._transmit = nothing
            assert await phone.ended() == "hangup"
        await other.say("hello there")
        await said(thread, "Fine.")


async def test_the_agent_says_when_the_time_is_up():
    options = {"greeting": COUNTING, "time_up_phrase": "Bye."}
    office = open_office(settings={"longest_call_minutes": 0.07, "fallback_number": "1"}, **options)
    async with office as client, Twilio(client) as phone:
        thread = await greeted(phone)
        assert await phone.ended() == "hangup"
    assert stored(thread)[-1] == ("assistant", "Bye.") and not phone.transfers


@pytest.mark.parametrize("kind", [Twilio, SipPhone])
async def test_a_call_whose_engine_fails_goes_to_the_fallback(kind, monkeypatch):
    async with open_office(engine="bridge", settings={"fallback_number": "+15550123"}) as client:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong")
        async with kind(client) as phone:
            await phone.ended()
    assert phone.transfers == ["+15550123"]


async def test_the_operator_can_hang_up_a_phone_call():
    async with open_office() as client, SipPhone(client) as phone:
        await greeted(phone)
        call_id = next(iter(client.gateway.call_registry.calls))
        await client.request("POST", f"/v1/realtime/calls/{call_id}/hangup")
        async with asyncio.timeout(10):
            assert await phone.ended() == "hangup"
