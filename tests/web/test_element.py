"""<antiphon-voice> and its library in Chromium, on another origin than the gateway."""

import asyncio
import gzip
import re
import sqlite3
import subprocess
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from fastapi import FastAPI
from playwright.async_api import expect

from antiphon_agents import Agent, ModelError, Public
from antiphon_gateway.web import STATIC
from tests.support import needs
from tests.support.browser import (
    ALLOW_MICROPHONE,
    SITE,
    button,
    fits_its_width,
    open_site,
    say,
    serious_issues,
)
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import pitch, tone
from tests.support.panel import member, panel
from tests.support.relays import coturn, network_to
from tests.support.servers import KEY, open_gateway, until

STORY = "One two three four five six seven eight nine ten. " * 12
MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b>'
on_each_transport = pytest.mark.parametrize("transport", ["webrtc", "websocket"])


def helper(*answers, limits=None, **options):
    return Agent(
        "helper", model=FakeModel(*answers), public=Public(SITE, **limits or {}), **options
    )


@asynccontextmanager
async def in_call(client, attributes="", options="{}", **page_options):
    async with open_site(client.url, attributes, whistles=True, **page_options) as page:
        await page.evaluate(
            f"() => {{ document.querySelector('antiphon-voice').options = {options} }}"
        )
        await button(page, "Start call").click()
        await expect(state(page)).to_have_text(re.compile("Listening|Speaking|Connected"))
        yield page


def state(page):
    return page.locator(".state")


def lines(page):
    return page.locator(".captions p:visible")


async def of_call(page, name):
    return await page.evaluate(f"document.querySelector('antiphon-voice').call.{name}")


async def write(page, text):
    await page.get_by_label("Type a message").fill(text)
    await page.keyboard.press("Enter")


async def outcomes(client):
    listed = (await client.request("GET", "/api/v1/calls")).json()["data"]
    return [(call["transport"], call["outcome"]) for call in reversed(listed)]


async def hears(page, condition):
    await until(lambda: page.evaluate(condition))


@on_each_transport
async def test_a_visitor_talks_and_cuts_in(transport):
    agent = helper(STORY, "Stopped.")
    async with open_gateway(agent) as client, in_call(client, f"transport={transport}") as page:
        await say(page, "hello there")
        await expect(state(page)).to_have_text("Speaking")
        await hears(page, "probes.loudness > 0.02")
        level = "e => e.style.getPropertyValue('--level') > 0"
        await until(lambda: page.locator(".orb").evaluate(level))
        await asyncio.sleep(1)
        await say(page, "stop")
        expected = [
            "You: hello there",
            re.compile("Agent: One two"),
            "You: stop",
            "Agent: Stopped.",
        ]
        await expect(lines(page)).to_have_text(expected)
        await expect(state(page)).to_have_text("Listening")
        await hears(page, "probes.loudness < 0.01")
        assert len((await page.locator(".interrupted").inner_text()).split()) < 60
        await button(page, "Hang up").click()
        await expect(state(page)).to_have_text("Ready")
        await until(lambda: not client.gateway.call_registry.calls)
        assert await of_call(page, "hasMicrophone") is False


async def test_the_worklet_keeps_the_pitch_both_ways():
    async with open_gateway(helper()) as client, in_call(client, "transport=websocket") as page:
        speech = await client.gateway.speech()
        speech.default_voice.synthesize = lambda *_: asyncio.sleep(0, tone(880, 3))
        await say(page, "hello hello hello")
        await hears(page, "probes.loudness > 0.25 && Math.abs(probes.pitch - 880) < 25")
    pitches = [pitch(chunk) for chunk in speech.transcriber.heard[-1].chunks(0.1)]
    assert any(hz and (hz - 300) % 25 in (24, 0, 1) for hz in pitches)


async def test_where_udp_is_blocked_it_takes_a_websocket_and_still_greets():
    agent = helper(greeting="Welcome.", limits={"calls_at_once": 1})
    no_udp = "{ rtcConfiguration: { iceTransportPolicy: 'relay' } }"
    async with open_gateway(agent) as client, in_call(client, options=no_udp) as page:
        await expect(lines(page)).to_have_text(["Agent: Welcome."])
        assert await outcomes(client) == [("webrtc", "unconnected"), ("websocket", None)]


async def test_a_call_is_relayed_by_coturn_over_tcp():
    only_relays = "{ transport: 'webrtc', rtcConfiguration: { iceTransportPolicy: 'relay' } }"
    chosen = """async () => {
      const stats = await probes.peers[0].getStats();
      const { selectedCandidatePairId } = [...stats.values()].find((s) => s.type === "transport");
      const ours = stats.get(stats.get(selectedCandidatePairId).localCandidateId);
      return [ours.candidateType, ours.relayProtocol];
    }"""
    async with (
        coturn("s3cret") as url,
        open_gateway(helper(), ice_servers=f"{url}?transport=tcp", turn_secret="s3cret") as client,
        in_call(client, options=only_relays) as page,
    ):
        await say(page, "hello there")
        await expect(lines(page)).to_have_text(["You: hello there", "Agent: Fine."])
        await hears(page, "probes.peak > 0.02")
        assert await page.evaluate(chosen) == ["relay", "tcp"]


async def test_after_the_network_goes_silent_the_thread_continues_and_no_text_is_lost():
    agent = helper("Noted.", "Sunny.", greeting="Welcome.", limits={"calls_at_once": 1})
    async with (
        open_gateway(agent) as client,
        network_to(int(client.url.rpartition(":")[2])) as network,
        in_call(client, f"transport=websocket gateway={network.url}") as page,
    ):
        await expect(state(page)).to_have_text("Listening")
        await say(page, "hello there")
        await expect(lines(page).last).to_have_text("Agent: Noted.")
        await expect(state(page)).to_have_text("Listening")
        network.is_down = True
        network.go_silent()
        await write(page, "And the weather?")
        await expect(state(page)).to_have_text("Reconnecting…")
        await asyncio.sleep(0.5)
        network.is_down = False
        await expect(lines(page).last).to_have_text("Agent: Sunny.")
        assert await lines(page).count() == 5
        assert await outcomes(client) == [("websocket", "resumed"), ("websocket", None)]
    shown = [text for _, text in agent.model.shown()]
    assert shown[-4:] == ["Welcome.", "hello there", "Noted.", "And the weather?"]


@pytest.mark.parametrize("is_stored", [True, False])
async def test_a_webrtc_call_outlives_a_restart_and_its_question_is_answered(is_stored):
    async with open_gateway(helper([60])) as client:
        port = int(client.url.rpartition(":")[2])
        visiting = in_call(client)
        page = await visiting.__aenter__()
        await say(page, "hello there")
        await expect(state(page)).to_have_text("Thinking…")
    await expect(state(page)).to_have_text("Reconnecting…")
    if not is_stored:  # as when the gateway is killed just after the turn
        with closing(sqlite3.connect(".antiphon/antiphon.db")) as database, database:
            assert database.execute("DELETE FROM antiphon_messages").rowcount
    async with open_gateway(agent := helper("Back."), port=port) as client:
        await expect(lines(page)).to_have_text(["You: hello there", "Agent: Back."])
        assert await outcomes(client) == [("webrtc", "lost"), ("webrtc", None)]
        await visiting.__aexit__(None, None, None)
    assert [text for role, text in agent.model.shown() if role == "user"] == ["hello there"]


@on_each_transport
async def test_the_operators_hang_up_and_the_time_limit_end_it_for_good(transport):
    agent = helper(limits={"call_minutes": 0.07})
    async with open_gateway(agent) as client, in_call(client, f"transport={transport}") as page:
        await expect(page.get_by_role("alert")).to_contain_text("greatest length")
        await button(page, "Start call").click()
        await expect(state(page)).to_have_text("Listening")
        await client.request("POST", f"/v1/realtime/calls/{await of_call(page, 'id')}/hangup")
        await expect(state(page)).to_have_text("Ready")
        await expect(page.locator(".problem")).to_be_empty()
        assert await outcomes(client) == [(transport, "expired"), (transport, "hung_up")]


async def test_with_the_microphone_refused_a_visitor_types_and_text_stays_text():
    async with (
        open_gateway(helper(MARKUP, record_calls=True)) as client,
        open_site(client.url, "", f"{ALLOW_MICROPHONE}=deny") as page,
    ):
        await button(page, "Start call").click()
        await expect(page.get_by_role("alert")).to_contain_text("microphone was refused")
        await write(page, MARKUP)
        await expect(lines(page)).to_have_text([f"You: {MARKUP}", f"Agent: {MARKUP}"])
        await expect(page.get_by_text("This call is recorded.")).to_be_visible()
        await hears(page, "probes.peak > 0.02")
        assert not await page.locator("img, b").count()
        for scheme in ("light", "dark"):
            await page.evaluate(f"document.documentElement.style.colorScheme = '{scheme}'")
            assert await serious_issues(page) == []


async def test_on_a_phone_by_keyboard_typing_is_quiet_and_the_panel_shows_its_progress():
    slow = panel(member("ash", seconds=0), member("birch", seconds=60), quorum=2)
    size = {"viewport": {"width": 320, "height": 568}}
    async with (
        open_gateway(helper(symposium=slow)) as client,
        open_site(client.url, "floating", ALLOW_MICROPHONE, **size) as page,
    ):
        await expect(element := page.locator("antiphon-voice")).to_have_attribute("state", "idle")
        await element.evaluate("e => { e.words = { start: 'Anrufen' } }")
        await page.keyboard.press("Tab")
        await expect(button(page, "Anrufen")).to_be_focused()
        await page.keyboard.press("Tab")
        await page.evaluate(
            "addEventListener('keydown', (e) => e.key == '?' && e.preventDefault())"
        )
        await page.keyboard.type("Think hard about this. Where is it?\n")
        await expect(lines(page).first).to_have_text("You: Think hard about this. Where is it?")
        await expect(page.locator(".progress")).to_have_text("The panel is working on it")
        await expect(page.locator(".marks i")).to_have_class(["done", ""])
        assert not (await client.gateway.speech()).default_voice.said
        await button(page, "Mute").press("Space")
        await expect(state(page)).to_have_text(re.compile("Listening|Thinking|Speaking"))
        card = await page.locator(".card").bounding_box()
        assert card["x"] >= 0 and card["y"] >= 0 and await fits_its_width(page)
        assert await serious_issues(page) == []


async def test_old_news_goes_a_problem_at_the_next_try_and_progress_with_the_connection():
    slow = panel(member("ash", seconds=60), member("birch", seconds=60))
    async with (
        open_gateway(helper(ModelError("It is down."), "Fine.", symposium=slow)) as client,
        open_site(client.url) as page,
    ):
        await write(page, "Hello.")
        await expect(page.locator(".problem")).not_to_be_empty()
        await write(page, "Hello?")
        await expect(lines(page).last).to_have_text("Agent: Fine.")
        await expect(page.locator(".problem")).to_be_empty()
        await write(page, "Think hard about this. Where is it?")
        await expect(page.locator(".progress")).to_have_text("The panel is working on it")
        next(iter(client.gateway.call_registry.calls.values())).hang_up("lost")
        await expect(page.locator(".progress")).to_be_empty()


def test_a_page_on_the_usual_port_is_on_any_port():
    assert Public(SITE).admits("http://localhost") and not Public(SITE).admits("http://localhost.x")


@on_each_transport
async def test_nothing_is_heard_while_muted_or_before_the_button_is_held(transport):
    async with open_gateway(helper()) as client, in_call(client, f"transport={transport}") as page:
        await button(page, "Mute").click()
        await expect(state(page)).to_have_text("Muted")
        await say(page, "stop stop")
        await button(page, "Mute").click()
        await say(page, "hello there")
        await expect(lines(page)).to_have_text(["You: hello there", "Agent: Fine."])
        await button(page, "Hang up").click()

        await page.evaluate(
            "document.querySelector('antiphon-voice').toggleAttribute('push-to-talk')"
        )
        await button(page, "Start call").click()
        await expect(state(page)).to_have_text("Connected")
        await say(page, "stop stop")
        await button(page, "Hold to talk").focus()
        await page.keyboard.down("Space")
        await say(page, "hello")
        await asyncio.sleep(1.5)  # which would end a turn
        await say(page, "there")
        await page.keyboard.up("Space")
        await expect(lines(page)).to_have_text(["You: hello there", "Agent: Fine."])


async def test_a_site_gives_its_own_secrets_and_tools():
    model = FakeModel([calls("add_to_cart", item="tea"), calls("broken")], "Added.")
    tools = """{ tools: [
      { name: "add_to_cart", run: async ({ item }) => ({ cart: [item] }) },
      { name: "broken", run() { throw new Error("No stock"); } },
    ] }"""
    site, sent = FastAPI(), []
    async with open_gateway(Agent("private", model=model)) as client:

        @site.post("/secret")
        async def secret():
            return {"value": await client.mint(antiphon={"client_layer": True})}

        async with in_call(client, "secret-url=/secret", tools, app=site) as page:
            page.on("request", lambda request: sent.append(str(request.headers)))
            await say(page, "hello")
            await expect(lines(page).last).to_have_text("Agent: Added.")
            await button(page, "Hang up").click()
            await page.evaluate(
                "document.querySelector('antiphon-voice').removeAttribute('secret-url')"
            )
            await write(page, "Still there?")
            await expect(page.get_by_role("alert")).to_contain_text("no public agent")
            await expect(page.get_by_label("Type a message")).to_have_value("Still there?")
            refusing = "e => { e.options = { secret() { throw new Error('Sign in first.') } } }"
            await page.locator("antiphon-voice").evaluate(refusing)
            await button(page, "Send").click()
            await expect(page.get_by_role("alert")).to_have_text("Sign in first.")
    results = [text for role, text in model.shown() if role == "tool"]
    assert results == ['{"cart":["tea"]}', "The tool failed: No stock"]
    assert sent and KEY not in str(sent)


async def test_devices_can_be_chosen_in_a_call_and_the_declared_names_exist():
    declared = (
        (STATIC / "antiphon.d.ts")
        .read_text()
        .partition("export class Call ")[2]
        .partition("\n}")[0]
    )
    script = """async ([url, names]) => {
      const { Call, listDevices } = await import(url);
      const streams = [], ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      const keep = (stream) => (streams.push(stream), stream);
      navigator.mediaDevices.getUserMedia = (wish) => ask(wish).then(keep);
      const call = new Call();
      await call.start();
      const { microphones, speakers } = await listDevices();
      const { id, label } = microphones.at(-1);
      const results = [await call.useMicrophone(id), await call.useMicrophone("gone")];
      await call.useSpeaker(speakers.at(-1).id);
      const sent = probes.peers[0].getSenders()[0].track;
      return {
        results, states: streams.map((stream) => stream.active),
        missing: names.filter((name) => !(name in call)),
        isChosen: sent.label === label, cancelsEcho: sent.getSettings().echoCancellation,
      };
    }"""
    names = re.findall(r"^  (?:readonly )?(?!constructor)(\w+)[(:]", declared, re.MULTILINE)
    async with (
        open_gateway(helper()) as client,
        open_site(client.url, "", ALLOW_MICROPHONE) as page,
    ):
        await page.click("h1")
        found = await page.evaluate(script, [f"{client.url}/static/antiphon.js", names])
        loaded = await page.evaluate("performance.getEntriesByType('resource').map((e) => e.name)")
    both = {"isChosen": True, "cancelsEcho": True}
    assert found == {"results": [True, False], "states": [False, True], "missing": [], **both}
    files = {url.partition("/static/")[2] for url in loaded if "/static/" in url}
    assert len(names) > 10 and all(url.startswith(client.url) for url in loaded)
    sizes = [
        len(gzip.compress((STATIC / f).read_bytes())) for f in {*files, "client/pcm-worklet.js"}
    ]
    assert len(sizes) > 10 and sum(sizes) < 30_000


def test_the_types_take_right_use_and_refuse_wrong_use():
    Path("antiphon.d.ts").write_text((STATIC / "antiphon.d.ts").read_text())
    Path("page.ts").write_text("""
        import { Call } from "./antiphon.js";
        const call = new Call({ agent: "a", tools: [{ name: "t", run: ({ x }) => x }] });
        call.addEventListener("line", ({ detail }) => detail.text.length);
        document.querySelector("antiphon-voice")?.call?.hangUp();
        document.createElement("antiphon-voice").words = { start: "Anrufen" };
        // @ts-expect-error
        new Call({ transport: "pigeon" });
    """)
    command = [needs.node_file(".bin/tsc"), "--noEmit", "--strict", "page.ts"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")
