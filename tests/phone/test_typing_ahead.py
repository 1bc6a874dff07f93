"""Digits that are typed before the tool that collects them has started."""

import asyncio
import functools
import sys
from types import SimpleNamespace

import pytest

from antiphon_agents import Agent, ToolContext, tool
from antiphon_agents.tools.digit_use import may_collect_digits
from antiphon_gateway.phone import call
from antiphon_gateway.phone.keypad import HIDDEN, Keypad
from tests.support.bridged import stored
from tests.support.fake_model import calls
from tests.support.phones.carriers import Twilio
from tests.support.phones.office import greeted, open_office, said
from tests.support.servers import until

PIN = "907153"
LONG_MENU = "For sales press one, and for anything else press two. " * 20
on_a_virtual_clock = pytest.mark.virtual_time


def pin_tool(typed):
    async def check_pin(context: ToolContext) -> str:
        """Check the caller's PIN."""
        typed.append(await context.collect_digits(6))
        return "It is right."

    return check_pin


@pytest.mark.parametrize(
    ("engine", "answers", "keys"),
    [
        ("cascade", [[0.5, calls("check_pin")]], f"{PIN}#"),
        ("cascade", [["Type your PIN. ", 0.5, calls("check_pin")]], PIN),
        ("cascade", ["Type your PIN.", calls("check_pin")], f"{PIN}#"),
        ("bridge", [[0.5, calls("check_pin")]], PIN),
        ("bridge", ["Type your PIN.", calls("check_pin")], f"{PIN}#"),
    ],
)
async def test_a_pin_that_is_typed_early_reaches_only_its_tool(
    engine, answers, keys, caplog, tmp_path
):
    typed = []
    office = open_office(*answers, "Good.", tools=[pin_tool(typed)], engine=engine, greeting="Hi.")
    async with office as client, Twilio(client) as phone:
        thread = await greeted(phone)
        await phone.press("1#")
        if isinstance(answers[0], str):
            await said(thread, answers[0])
        await asyncio.sleep(0.2)
        await phone.press(keys)
        await said(thread, "Good.")
    sent = client.far_end.requests if engine == "cascade" else client.far_end.session.items
    assert typed == [PIN] and "(keypad) 1#" in str(sent)
    assert PIN not in f"{sent} {thread.messages} {caplog.text}"
    assert not any(PIN.encode() in file.read_bytes() for file in tmp_path.rglob("*.db*"))


async def test_a_key_still_cuts_a_menu_short(monkeypatch):
    monkeypatch.setattr(call, "LEAD_IN_SECONDS", 0.3)
    office = open_office(LONG_MENU, "Sales.", tools=[pin_tool([])], greeting=LONG_MENU)
    async with office as client, Twilio(client) as phone:
        for keys, clears in [("1#", 1), ("12#", 2)]:
            await phone.hears(phone.heard_seconds + 0.1)
            await phone.press(keys)
            await until(lambda: phone.clears == clears)  # noqa: B023
        await said(thread := await greeted(phone), "Sales.")
    assert [text for role, text in stored(thread) if role == "user"] == [
        "(keypad) 1#",
        "(keypad) 12#",
    ]


def keypad(takes_secrets=True):
    seen = SimpleNamespace(presses=[], groups=[], tool_may_ask=False)
    press = functools.partial(seen.presses.append, True)
    return Keypad(press, seen.groups.append, lambda: takes_secrets, lambda: seen.tool_may_ask), seen


async def type_slowly(pad, keys):
    """A space is a pause of 3 s."""
    for key in keys:
        await asyncio.sleep(3 if key == " " else 0.3)
        pad.press(key)


@on_a_virtual_clock
@pytest.mark.parametrize("keys", ["4821", "4821#", "4821 ", "4 8 2 1 ", "#4821#"])
async def test_keys_wait_for_a_tool_that_may_ask(keys):
    pad, seen = keypad()
    seen.tool_may_ask = True
    await type_slowly(pad, keys)
    assert await pad.collect(4, 15) == "4821"
    seen.tool_may_ask = False
    await asyncio.sleep(20)
    assert not (seen.presses or seen.groups)


@on_a_virtual_clock
async def test_keys_that_no_tool_took_go_on_as_a_choice_or_as_a_count():
    pad, seen = keypad()
    seen.tool_may_ask = True
    await type_slowly(pad, "2 ")
    seen.tool_may_ask = False
    await type_slowly(pad, " 411 11 1#3#")
    assert seen.groups == ["2", *(HIDDEN.format(count=count) for count in (3, 5, 6)), "3#"]


@on_a_virtual_clock
@pytest.mark.parametrize(
    ("keys", "seconds", "collected"),
    [("4821 ", 5, "4821"), ("482 1#", 5, "4821"), ("111#4821#", 5, "4821"), ("4821#", 16, "")],
)
async def test_hidden_digits_are_kept_a_short_while_for_a_tool(keys, seconds, collected):
    pad, _ = keypad()
    await type_slowly(pad, keys)
    await asyncio.sleep(seconds)
    assert [await pad.collect(4, 15), await pad.collect(4, 15)] == [collected, ""]


@on_a_virtual_clock
@pytest.mark.parametrize("takes_secrets", [True, False])
async def test_only_an_agent_that_takes_secrets_is_kept_from_numbers_and_tones(takes_secrets):
    pad, seen = keypad(takes_secrets)
    await type_slowly(pad, "4411#")
    assert (pad.is_private, "4411#" in seen.groups) == (takes_secrets, not takes_secrets)
    await asyncio.sleep(0.5)
    assert not pad.is_private


async def ask_for_pin(context):
    return await context.collect_digits(4)


def logged(function):
    @functools.wraps(function)
    async def wrapper(*arguments, **keywords):
        return await function(*arguments, **keywords)

    return wrapper


class Bank:
    async def verify(self, context):
        return await ask_for_pin(context)


class Teller(Agent):
    bank = Bank()

    @tool
    async def by_method(self, context: ToolContext):
        return await self.bank.verify(context)


def test_a_tool_that_collects_is_known_also_through_its_helpers():
    module = sys.modules[__name__]

    @logged
    async def by_module(context: ToolContext):
        return await module.ask_for_pin(context)

    def basket(context: ToolContext):
        return context.thread.state.get("basket")

    agents = Teller("a"), Agent("a", tools=[by_module]), Agent("a", handoffs=[Teller("b")])
    assert all(map(may_collect_digits, agents))
    assert not may_collect_digits(Agent("a", tools=[basket], research=True, handoffs=[Agent("b")]))
