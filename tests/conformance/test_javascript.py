"""`@openai/agents-realtime`, in Node and in Chromium. Both run node/scenario.js."""

import asyncio
import base64
import json
from pathlib import Path

from tests.support import needs
from tests.support.browser import open_page
from tests.support.caller import SERVER_EVENT
from tests.support.fake_speech import speech

FOLDER = Path(__file__).parent / "node"
BUNDLE = "@openai/agents-realtime/dist/bundle/openai-realtime-agents.umd.js"


async def setting(gateway, url):
    needs.node_file(BUNDLE)
    words = "hello weather story stop billing".split()
    sounds = {word: base64.b64encode(speech(word).samples).decode() for word in words}
    return {
        "url": url,
        "apiKey": await gateway.mint(antiphon={"client_layer": True}),
        "sounds": sounds,
    }


def check(outcome):
    for event in outcome["events"]:
        SERVER_EVENT.validate_python(event)
    assert outcome["errors"] == [] and outcome["cities"] == ["Paris"]
    assert outcome["handoffs"] == ["billing"]
    hello, sunny, story, stopped, billing = filter(None, outcome["replies"])
    assert (hello, sunny, stopped, billing) == ("Hello.", "Sunny.", "Stopped.", "Billing here.")
    assert 0 < len(story.split()) < 60
    assert {"hello", "Hello.", "stop", "Billing here."} <= set(outcome["history"])


async def test_over_a_websocket_in_node(gateway):
    given = await setting(gateway, f"{gateway.url.replace('http', 'ws')}/v1/realtime")
    pipes = dict.fromkeys(["stdin", "stdout"], asyncio.subprocess.PIPE)
    node = await asyncio.create_subprocess_exec("node", FOLDER / "in_node.mjs", **pipes)
    printed, _ = await node.communicate(json.dumps(given).encode())
    check(json.loads(printed))


async def test_over_webrtc_in_chromium(gateway):
    given = await setting(gateway, f"{gateway.url}/v1/realtime/calls")
    elsewhere = gateway.url.replace("127.0.0.1", "localhost") + "/healthz"  # another origin
    async with open_page(elsewhere, "--autoplay-policy=no-user-gesture-required") as page:
        for script in (needs.node_file(BUNDLE), FOLDER / "scenario.js", FOLDER / "in_browser.js"):
            await page.add_script_tag(path=script)
        check(await page.evaluate("runInBrowser", given))
