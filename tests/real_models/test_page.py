"""The page in Chromium, with a recording as its microphone."""

import sys
import wave

from playwright.async_api import expect

from tests.support import needs
from tests.support.browser import open_page
from tests.support.fake_speech import silence, together
from tests.support.process import serve_command

WATCH = """() => {
  window.seen = { states: [], level: 0, peak: 0 };
  const observer = new MutationObserver(() => seen.states.push(state.dataset.state));
  observer.observe(state, { attributes: true });
  let analyser;
  setInterval(() => {
    seen.level = Math.max(seen.level, level.value);
    if (!speaker.srcObject) return;
    if (!analyser) {
      const context = new AudioContext();
      analyser = context.createAnalyser();
      context.createMediaStreamSource(speaker.srcObject).connect(analyser);
    }
    const samples = new Float32Array(analyser.fftSize);
    analyser.getFloatTimeDomainData(samples);
    seen.peak = Math.max(seen.peak, ...samples);
  }, 40);
}"""
expect.set_options(timeout=60_000)


async def test_a_spoken_call(served, tmp_path):
    audio = together(silence(3), needs.clip("01cefd6f_03").audio, silence(60))
    with wave.open("microphone.wav", "w") as file:
        file.setparams((1, 2, audio.rate, 0, "NONE", ""))
        file.writeframes(audio.samples.tobytes())
    recording = f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}"
    async with open_page(served.link, "--use-fake-ui-for-media-stream", recording) as page:
        await page.evaluate(WATCH)
        await page.click("#call")
        await expect(page.locator("li.user")).to_contain_text("reset my password")
        await expect(page.locator("li.assistant")).to_contain_text(" ")
        while (seen := await page.evaluate("seen"))["peak"] < 0.1:
            await expect(page.locator("#state")).to_have_text("Speaking")
        await page.screenshot(path="call.png")
        await page.click("#call")
        await expect(page.locator("#state")).to_have_text("Not connected")
        assert "key" not in page.url
    assert list(dict.fromkeys(seen["states"])) == [
        "connecting",
        "listening",
        "thinking",
        "speaking",
    ]
    assert seen["level"] > 0.3


async def test_without_a_microphone_the_caller_can_type_and_a_lost_server_is_reported(
    served, tmp_path
):
    with serve_command([sys.executable, "-m", "antiphon_gateway"], tmp_path) as process:
        async with open_page(process.link, "--use-fake-ui-for-media-stream=deny") as page:
            await page.click("#call")
            await expect(page.locator("#notice")).to_contain_text("microphone was refused")
            await page.fill("#text", "<b>Hello</b>")
            await page.press("#text", "Enter")
            await expect(page.locator("li.user")).to_contain_text("<b>Hello</b>")
            await expect(page.locator("#state")).to_have_text("Speaking")
            process.kill()
            await expect(page.locator("#notice")).to_have_text("The connection was lost.")
