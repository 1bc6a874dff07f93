"""Headless Chromium."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from . import needs

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--use-fake-device-for-media-stream",
]


@asynccontextmanager
async def open_page(link, *flags):
    async with async_playwright() as playwright:
        launch = playwright.chromium.launch
        browser = await launch(executable_path=needs.chromium(), args=[*FLAGS, *flags])
        page = await browser.new_page()
        await page.goto(link)
        yield page
        await browser.close()
