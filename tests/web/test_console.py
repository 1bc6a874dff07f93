"""Each view of the console in Chromium, in light and dark and at a phone's width."""

import json
import re
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import expect

from antiphon_agents import Agent, Public
from tests.support.browser import button, fits_its_width, open_page, say, serious_issues
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import member, panel, report
from tests.support.scholar import FACT, QUESTION, shop
from tests.support.servers import KEY, open_gateway

MARKUP = '<img src=x onerror="alert(1)">'
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 800}


@asynccontextmanager
async def open_console(client, **options):
    async with open_page(f"{client.url}/#key={KEY}", whistles=True, **options) as page:
        await expect(page.get_by_role("heading", level=1)).to_have_text("Talk")
        yield page
        assert not await page.locator("main img").count()


async def go(page, section):
    await page.get_by_role("navigation").get_by_role("link", name=section).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(section)


async def check_looks(page):
    for scheme, size in (("dark", PHONE), ("light", DESKTOP)):
        await page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        await page.set_viewport_size(size)
        assert await serious_issues(page) == [] and await fits_its_width(page)


async def test_the_key_the_empty_views_and_a_gateway_that_has_gone():
    async with open_gateway() as client:
        visiting = open_page(client.url)
        page = await visiting.__aenter__()
        policy = (await client.request("GET", "/")).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        await page.get_by_label("API key").fill("wrong")
        await button(page, "Continue").click()
        await expect(page.get_by_role("alert")).to_have_text("That key is not valid.")
        await check_looks(page)
        await page.get_by_label("API key").fill(f" {KEY} ")
        await page.keyboard.press("Enter")
        for section, words in [
            ("Consultations", "No consultations yet"),
            ("Knowledge", "Nothing learned yet"),
            ("Calls", "No calls yet"),
        ]:
            await go(page, section)
            await expect(page.get_by_role("heading", name=words)).to_be_visible()
        await check_looks(page)
    await expect(page.get_by_role("alert").last).to_contain_text("cannot be reached")
    await button(page, "Sign out").click()
    assert await page.evaluate("localStorage.length") == 0
    await visiting.__aexit__(None, None, None)


async def test_a_call_shows_tools_and_timing_and_then_has_a_transcript_and_a_recording():
    async def look_up(order: str):
        return MARKUP

    model = FakeModel(calls("look_up", order="42"), f"It is {MARKUP}")
    agents = (
        Agent("other", model=FakeModel()),
        Agent("desk", model=model, tools=[look_up], record_calls=True),
    )
    async with open_gateway(*agents) as client, open_console(client) as page:
        assert "key" not in page.url
        await page.get_by_label("Agent").select_option("desk")
        await button(page, "Start call").click()
        await expect(page.locator(".call-state")).to_have_text("ListeningWebRTC")
        await say(page, "hello there")
        entries = page.locator(".transcript > *")
        said = ["hello there", re.compile("look_up.*42"), re.compile("It is <img.*Answered in")]
        await expect(entries).to_contain_text(said)
        for summary in await page.locator("summary").all():
            await summary.click()
        await expect(page.locator(".tool dd").last).to_have_text(MARKUP)
        await expect(page.locator(".timing li")).to_contain_text(["Transcription", "Voice"])
        await check_looks(page)

        await go(page, "Calls")
        await expect(page.get_by_role("listitem")).to_contain_text("Live")
        await check_looks(page)
        await button(page, "Hang up").focus()
        before = await page.locator(".facts").inner_text()
        await expect(page.locator(".facts")).not_to_have_text(before, use_inner_text=True)
        await page.keyboard.press("Enter")  # the clock has not taken the focus away
        await expect(page.get_by_role("listitem")).to_contain_text("Hung up by you")
        await page.get_by_role("link", name="desk").click()
        await expect(entries).to_contain_text(said)
        await page.get_by_label("Recording").evaluate("audio => audio.play()")
        await page.wait_for_function("() => document.querySelector('audio').currentTime > 0.2")
        assert 1 < await page.get_by_label("Recording").evaluate("audio => audio.duration") < 120
        await check_looks(page)
        await go(page, "Talk")
        await expect(button(page, "Start call")).to_be_visible()


async def test_any_key_calls_without_webrtc_and_the_transcript_comes_back_at_its_end():
    key, agent = "from/base64+with=", Agent("desk", model=FakeModel("More.\n" * 60 + "Done."))
    async with open_gateway(agent, api_key=key) as client, open_page(client.url) as page:
        await page.evaluate("window.RTCPeerConnection = undefined")
        await page.get_by_label("API key").fill(key)
        await page.keyboard.press("Enter")
        await page.get_by_label("Message").fill("Hi")
        await page.keyboard.press("Enter")
        await expect(page.locator(".transcript")).to_contain_text("Done.")
        await go(page, "Calls")
        await go(page, "Talk")
        assert await page.locator(".transcript").evaluate("e => e.scrollTop") > 0


async def test_a_consultation_fills_in_live_and_marks_who_differs():
    members = (
        member("ash", seconds=0, review=f"I doubt it. {MARKUP}"),
        member("birch", seconds=0),
        member("cedar", concludes=10, seconds=0, answer=[3, "Answer: 10"]),
    )
    summary = report(members_agree=False, disagreement="Cedar says ten.")
    agent = Agent("helper", model=FakeModel(), symposium=panel(*members, reports=summary, quorum=3))
    async with open_gateway(agent) as client, open_console(client) as page:
        await go(page, "Consultations")
        await page.get_by_label("Question").fill(MARKUP)
        await button(page, "Start").click()
        first_column = page.locator("tbody td:nth-of-type(1)")
        await expect(first_column).to_have_text(["5", "5", "Working…"])
        await expect(first_column).to_have_text(["5", "5", "10Differs", ""])
        await expect(page.locator("thead th")).to_contain_text(
            ["Answer", "Review", "Revise", "Report"]
        )
        await expect(page.locator(".outcome")).to_contain_text(re.compile("disagreed.*says ten"))
        await check_looks(page)
        await page.get_by_role("button", name="I doubt it.").click()
        await expect(page.get_by_role("dialog", name="ash: Review")).to_contain_text(MARKUP)
        await check_looks(page)
        await page.keyboard.press("Escape")
        await go(page, "Consultations")
        await expect(page.get_by_role("listitem")).to_contain_text(re.compile("<img.*Completed"))
        await check_looks(page)


async def test_knowledge_is_searched_approved_rated_and_exported():
    async with open_gateway(shop(approve_knowledge=True)) as client, open_console(client) as page:
        await go(page, "Consultations")
        await page.get_by_label("Question").fill(QUESTION)
        await button(page, "Start").click()
        await expect(page.get_by_role("list", name="Sources")).to_contain_text("kettles")
        await go(page, "Knowledge")
        entry = page.get_by_role("article")
        await expect(entry).to_contain_text(re.compile(f"Awaits approval.*{FACT}"))
        await check_looks(page)
        await button(page, "Approve").click()
        await expect(entry).to_contain_text("Active")
        before = await entry.locator(".facts").inner_text()
        await button(page, "Correct").click()
        await expect(entry.locator(".facts")).not_to_have_text(before, use_inner_text=True)
        await page.get_by_label("Search").fill("giraffes in orbit")
        await expect(page.get_by_text("Nothing matches")).to_be_visible()
        await page.get_by_label("Search").fill("kettle warranty")
        await expect(entry).to_contain_text(FACT)
        async with page.expect_download() as started:
            await button(page, "Export").click()
        assert FACT in json.loads(Path(await (await started.value).path()).read_text())["correct"]


async def test_the_snippet_suits_the_agent_and_its_preview_answers():
    public = Agent("shop", model=FakeModel(), public=Public("shop.example"))
    rights = {"permissions": ["clipboard-read", "clipboard-write"]}
    async with (
        open_gateway(public, Agent('a "b"', model=FakeModel("Hello."))) as client,
        open_console(client, **rights) as page,
    ):
        await go(page, "Embed")
        await page.get_by_label("Float in a corner").check()
        await button(page, "Copy").click()
        await expect(button(page, "Copied")).to_be_visible()
        assert await page.evaluate("navigator.clipboard.readText()") == (
            f'<script src="{client.url}/static/antiphon-voice.js" async></script>\n'
            '<antiphon-voice agent="shop" floating></antiphon-voice>'
        )
        await expect(page.get_by_text("https://shop.example")).to_be_visible()
        await page.get_by_label("Agent").select_option('a "b"')
        await expect(page.locator("pre").first).to_contain_text('"a &#34;b&#34;" secret-url=')
        await page.get_by_label("Type a message").fill("Hi")
        await page.keyboard.press("Enter")
        await expect(page.locator(".captions p").last).to_have_text("Agent: Hello.")
        assert KEY not in await page.content()
        await check_looks(page)
