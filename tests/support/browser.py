"""Headless Chromium, and a site on another origin than the gateway."""

import base64
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.async_api import async_playwright, expect

from . import needs
from .fake_speech import speech
from .servers import serving

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--use-fake-device-for-media-stream",
]
ALLOW_MICROPHONE = "--use-fake-ui-for-media-stream"
PROBES = Path(__file__).with_name("probes.js")
SITE = "http://localhost:*"
PAGE = """<!doctype html><html lang="en"><title>A shop</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<main><h1>A shop</h1>{tag}</main><script src="{gateway}/static/antiphon-voice.js" async></script>"""

expect.set_options(timeout=40_000)


@asynccontextmanager
async def open_page(link, *flags, whistles=False, **context):
    """If it `whistles`, its microphone is silent but for what `say` plays."""
    async with async_playwright() as playwright:
        launch = playwright.chromium.launch
        browser = await launch(executable_path=needs.chromium(), args=[*FLAGS, *flags])
        page, crashes = await browser.new_page(**context), []
        page.on("pageerror", crashes.append)
        await page.add_init_script(f"window.whistles = {int(whistles)};{PROBES.read_text()}")
        await page.goto(link)
        yield page
        assert not crashes and not await page.evaluate("probes.violations")
        await browser.close()


@asynccontextmanager
async def open_site(gateway_url, attributes="", *flags, app=None, **options):
    """A page with the element, under a policy that allows the gateway and nothing else."""
    app, tag = app or FastAPI(), f"<antiphon-voice {attributes}></antiphon-voice>"
    policy = (
        f"default-src 'none'; img-src data:; script-src {gateway_url}; "
        "connect-src 'self' http://127.0.0.1:* ws://127.0.0.1:*"
    )
    html = PAGE.format(tag=tag, gateway=gateway_url)
    app.get("/")(lambda: HTMLResponse(html, headers={"Content-Security-Policy": policy}))
    async with (
        serving(app) as url,
        open_page(url.replace("127.0.0.1", "localhost"), *flags, **options) as page,
    ):
        await expect(button(page, "Start call")).to_be_visible()
        yield page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def say(page, words):
    audio = speech(words) if isinstance(words, str) else words
    await page.evaluate("probes.say", [base64.b64encode(audio.samples).decode(), audio.rate])


async def serious_issues(page):
    """What axe finds."""
    await page.evaluate(needs.node_file("axe-core/axe.min.js").read_text() + ";0")
    found = (await page.evaluate("axe.run({ preload: false })"))["violations"]
    return [
        (each["id"], node["target"], node["failureSummary"])
        for each in found
        for node in each["nodes"]
        if each["impact"] in ("serious", "critical")
    ]


async def fits_its_width(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
