"""What a symposium costs, and costs a call: python -m benchmarks.panel"""

import asyncio
import json
import os
import random
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx2

from antiphon_agents.symposium.report import FIELDS

from . import scenes, servers, wires
from .clips import Clip, read_clips
from .scripted_model import ScriptedModel

MEMBERS, RUNS, AT_ONCE = 5, 3, 4
APP = """
agents:
  assistant:
    symposium:
      name: five
      model: {{model: "compatible:panel", base_url: "{url}"}}
      members: {members}
"""


class PanelModel(ScriptedModel):
    """Each call takes 2 to 5 s. They are timed here, not by the gateway."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: list[float] = []

    def write(self, body: dict) -> str:
        if "response_format" in body:
            text = {name: super(PanelModel, self).write(body) for name in FIELDS}
            return json.dumps(text | {"members_agree": True})
        parts = [super(PanelModel, self).write(body) for _ in range(random.randint(3, 8))]
        return " ".join(parts)

    async def stream(self, reply: str) -> AsyncIterator[str]:
        began = scenes.now()
        async for chunk in super().stream(reply):
            yield chunk
        self.seconds.append(scenes.now() - began)


@asynccontextmanager
async def api(server: servers.Server) -> AsyncIterator[httpx2.AsyncClient]:
    url = f"http://127.0.0.1:{server.port}/api/v1"
    async with httpx2.AsyncClient(base_url=url, headers=wires.HEADERS, trust_env=False) as http:
        yield http


async def consult(http: httpx2.AsyncClient, poll_seconds: float) -> float:
    """From the request until its answer can be read."""
    began = scenes.now()
    started = await http.post("/consultations", json={"question": "Why is the sky blue?"})
    path = f"/consultations/{started.raise_for_status().json()['id']}"
    try:
        while (status := (await http.get(path)).json()["status"]) in ("queued", "running"):
            await asyncio.sleep(poll_seconds)
    finally:
        seconds = scenes.now() - began
        await http.post(f"{path}/cancel")
    assert status == "completed", status
    return seconds


async def overhead(server: servers.Server, model: PanelModel) -> None:
    ratios = []
    async with api(server) as http:
        for _ in range(RUNS):
            model.seconds.clear()
            seconds, calls = await consult(http, 0.1), model.seconds
            assert len(calls) == 3 * MEMBERS + 1
            slowest = sum(max(calls[i : i + MEMBERS]) for i in range(0, len(calls), MEMBERS))
            ratios.append(f"{seconds / slowest:.2f}x ({seconds:.1f} s)")
    print(f"| A run of {MEMBERS}, to the sum of each phase's slowest call | {', '.join(ratios)} |")


@asynccontextmanager
async def panels_at_work(server: servers.Server, count: int) -> AsyncIterator[None]:
    async def keep_consulting() -> None:
        while True:
            await consult(http, 1)

    async with api(server) as http, asyncio.TaskGroup() as group:
        tasks = [group.create_task(keep_consulting()) for _ in range(count)]
        await asyncio.sleep(2)
        yield
        for task in tasks:
            task.cancel()


async def slowdown(name: str, server: servers.Server, clips: Sequence[Clip], count: int) -> None:
    dial = partial(wires.antiphon_websocket, server.port)
    result = await scenes.slowdown(dial, clips, partial(panels_at_work, server, count))
    print(f"| Replies beside {name} | {result} |", flush=True)


async def main(app: Path) -> None:
    clips = read_clips(Path(os.environ["ANTIPHON_SPEECH_DIR"]))
    clips = [clip for clip in clips if clip.kind == "utterance" and clip.language == "en"][::2]
    servers.RESULTS.mkdir(exist_ok=True)
    print("| Measure | Result |\n|---|---|")
    async with (
        servers.scripted_model() as (_, url),
        servers.scripted_model(PanelModel) as (model, panel_url),
    ):
        members = [{"name": f"member{n}", "agent": "ChatAgent"} for n in range(MEMBERS)]
        await asyncio.to_thread(app.write_text, APP.format(url=panel_url, members=members))
        async with servers.antiphon(url, app) as server:
            await overhead(server, model)
            await slowdown("one hosted-style panel", server, clips, 1)
            await slowdown(f"{AT_ONCE} hosted-style panels", server, clips[::2], AT_ONCE)
    async with servers.antiphon(None) as server:
        await slowdown("the built-in panel, all on the embedded model", server, clips[::2], 1)


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder, "antiphon.yaml")))
