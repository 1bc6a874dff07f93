"""The element on another origin in Chromium, with a recorded person as its microphone."""

import re
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support import needs
from tests.support.browser import ALLOW_MICROPHONE, button, open_site
from tests.support.fake_speech import silence, together
from tests.support.files import wav
from tests.support.process import serve_command

APP = """
agents:
  desk:
    instructions: Answer in one short sentence.
    greeting: %s
    public: {origins: "localhost:*"}
"""
GREETING = "Welcome to the bank, where a long greeting goes on and on. " * 5


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("desk")).joinpath("app.yaml").write_text(APP % GREETING)
    with serve_command([sys.executable, "-m", "antiphon_gateway"], folder, "app.yaml") as process:
        yield process


@pytest.mark.parametrize("transport", ["webrtc", "websocket"])
async def test_a_person_cuts_in_on_the_greeting_and_is_answered(desk, transport):
    audio = together(silence(3), needs.clip("01cefd6f_03").audio, silence(60))
    (microphone := Path("microphone.wav").resolve()).write_bytes(wav(audio))
    recording = f"--use-file-for-fake-audio-capture={microphone}"
    async with open_site(desk.url, f"transport={transport}", ALLOW_MICROPHONE, recording) as page:
        await button(page, "Start call").click()
        said = ["Welcome", "reset my password", re.compile(r"Agent: \w+")]
        await expect(page.locator(".captions p:visible")).to_contain_text(said)
        assert len(await page.locator(".interrupted").first.inner_text()) < len(GREETING) / 2
        assert await page.evaluate("probes.peak") > 0.1
