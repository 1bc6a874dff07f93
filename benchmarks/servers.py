"""Starting the servers under test, each as a process of its own."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import uvicorn

from antiphon_agents.model_cache import cache_dir
from antiphon_gateway.network import listen

from .scripted_model import ScriptedModel
from .wires import KEY

HERE = Path(__file__).parent
RESULTS = HERE / "results"
PIPECAT = "pipecat-ai[whisper,piper,websocket,silero,openai]==1.15.0"
PIPECAT_ENVIRONMENT = HERE / ".pipecat"
WHISPER, VOICE = "openai--whisper-base.en", "en_US-ljspeech-medium"


@dataclass(frozen=True)
class Server:
    port: int
    process_id: int

    @property
    def resident_megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", str(self.process_id)])) / 1024


class Stolen:
    """The share of the cores' time that a virtual machine's host has withheld since it was made."""

    def __init__(self) -> None:
        self._before = self._ticks()

    def __str__(self) -> str:
        ticks = [now - before for now, before in zip(self._ticks(), self._before, strict=True)]
        return f"{ticks[-1] / sum(ticks):.0%}" if ticks else "unknown"

    @staticmethod
    def _ticks() -> list[int]:
        file = Path("/proc/stat")
        return [*map(int, file.read_text().split()[1:9])] if file.exists() else []


@asynccontextmanager
async def scripted_model(
    kind: type[ScriptedModel] = ScriptedModel,
) -> AsyncIterator[tuple[ScriptedModel, str]]:
    model, listener = kind(), listen("127.0.0.1", 0)
    config = uvicorn.Config(model.app, log_level="warning", timeout_keep_alive=120)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield model, f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        server.should_exit = True
        await serving


def antiphon(
    llm_url: str | None, app: Path | None = None, **settings: str
) -> AbstractAsyncContextManager[Server]:
    """With no `llm_url`, on the embedded model."""
    never_busy = {"max_calls": "1000", "max_queue_seconds": "1000", "max_load": "1000"}
    settings = never_busy | settings | {"api_key": KEY, "webrtc_addresses": "127.0.0.1"}
    if llm_url:
        settings |= {"llm": "compatible:scripted", "llm_base_url": llm_url}
    variables = {f"ANTIPHON_{name.upper()}": value for name, value in settings.items()}
    command = [sys.executable, "-m", "antiphon_gateway", "serve", *([str(app)] if app else [])]
    return _serve("antiphon", command, variables)


def pipecat(llm_url: str, threads: int) -> AbstractAsyncContextManager[Server]:
    """It uses the very files that Antiphon has downloaded, and the same NumPy setting."""
    command = [
        str(PIPECAT_ENVIRONMENT / "bin/python"),
        str(HERE / "pipecat_server.py"),
        f"--threads={threads}",
        f"--whisper={cache_dir() / WHISPER}",
        f"--voice={cache_dir() / VOICE / VOICE}.onnx",
        f"--llm={llm_url}",
    ]
    return _serve("pipecat", command, {"OPENBLAS_NUM_THREADS": "1"})


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def install_pipecat() -> None:
    if not (done := PIPECAT_ENVIRONMENT / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", PIPECAT_ENVIRONMENT], check=True)
        pip = PIPECAT_ENVIRONMENT / "bin/pip"
        subprocess.run([pip, "install", "--quiet", PIPECAT, "uvicorn"], check=True)
        done.touch()


def smart_turn_file() -> Path:
    return next(PIPECAT_ENVIRONMENT.rglob("smart-turn-v3*-cpu.onnx"))


@asynccontextmanager
async def _serve(name: str, command: list[str], variables: dict[str, str]) -> AsyncIterator[Server]:
    port = free_port()
    inherited = {key: value for key, value in os.environ.items() if not key.endswith("_API_KEY")}
    with tempfile.TemporaryDirectory() as folder, (RESULTS / f"{name}.log").open("a") as log:
        process = await asyncio.create_subprocess_exec(
            *command,
            f"--port={port}",
            cwd=folder,
            env=inherited | variables,
            stdout=log,
            stderr=log,
        )
        try:
            while not await _is_ready(port):
                if process.returncode is not None:
                    raise RuntimeError(f"{name} did not start. See {log.name}.")
                await asyncio.sleep(0.5)
            yield Server(port, process.pid)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _is_ready(port: int) -> bool:
    with suppress(httpx2.TransportError):
        async with httpx2.AsyncClient(trust_env=False) as http:
            return (await http.get(f"http://127.0.0.1:{port}/readyz")).is_success
    return False
