"""The `antiphon` command with fake models, as a process that a test can signal and kill."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2

from antiphon_agents import Agent

from . import fake_speech
from .fake_model import FakeModel
from .panel import member, panel
from .relays import free_port
from .servers import KEY, Client, until

WORDS = "one two three hello there"
STALL, ASKED = Path("stall"), Path("asked")
"""Birch's review stalls while the first exists. The second counts Ash's answers."""


def _answer(request):
    said = [message.text for message in request.messages if message.role == "user"]
    return f"So far: {', '.join(said)}."


def plain():
    return Agent("helper", model=FakeModel(_answer))


def consulting():
    ash, birch = member("ash", seconds=0), member("birch", 6, seconds=0)
    [ash_writes], [birch_writes] = ash.model._answers, birch.model._answers

    def count(request):
        with ASKED.open("a") as file:
            file.write(f"{ash_writes(request).splitlines()[0]}\n")
        return ash_writes(request)

    def stall(request):
        return 10**6 if "review" in (text := birch_writes(request)) and STALL.exists() else text

    ash.model._answers, birch.model._answers = [count], [stall]
    return Agent(
        "helper", model=FakeModel(_answer), symposium=panel(ash, birch, quorum=2), learn=False
    )


class Replica(Client):
    async def start(self, command, agent, name, settings):
        self.port, self._log = int(self.url.rpartition(":")[2]), Path(f"{name}.log")
        Path(f"{name}.py").write_text(f"from {__name__} import {agent}\nagent = {agent}()")
        settings = {
            "api_key": KEY,
            "port": self.port,
            "data_dir": name,
            "log_format": "json",
        } | settings
        variables = {f"ANTIPHON_{key.upper()}": str(value) for key, value in settings.items()}
        variables["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        fake_speech.speech(WORDS)  # a word's pitch has to be the same in both processes
        with self._log.open("w") as log:
            self.process = await asyncio.create_subprocess_exec(
                *(
                    sys.executable,
                    "-m",
                    __name__,
                    " ".join(fake_speech._words),
                    command,
                    f"{name}.py",
                ),
                env=os.environ | variables,
                stdout=log,
                stderr=log,
            )

    async def ready(self):
        async def passes():
            assert self.process.returncode is None, self._log.read_text()
            with suppress(httpx2.TransportError):
                return (await self.request("GET", "/readyz")).is_success

        await until(passes, seconds=90)

    @property
    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


@asynccontextmanager
async def replica(name, command="serve", agent="plain", **settings):
    """It is still starting. Its data folder and its log have its name."""
    started = Replica(f"http://127.0.0.1:{free_port()}")
    await started.start(command, agent, name, settings)
    try:
        yield started
    finally:
        await started.kill()


if __name__ == "__main__":
    from antiphon_gateway.cli import cli
    from antiphon_gateway.gateway import Gateway

    from .servers import FakeSpeechGateway

    fake_speech.speech(sys.argv.pop(1))
    Gateway._load_speech = FakeSpeechGateway._load_speech
    cli()
