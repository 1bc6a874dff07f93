"""Running the gateway as a program of its own."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from contextvars import copy_context
from types import FrameType

import uvicorn

from .app import app_for
from .background import Background
from .gateway import Gateway
from .network import listen
from .realtime.client_events import largest_event

FRAME_MARGIN = 1.6
"""So that an event a little too large gets an error, not a hang-up."""
SHUTDOWN_SECONDS = 5


class _Guest(uvicorn.Server):
    """It leaves signals to the program that it runs in."""

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


class _Draining(uvicorn.Server):
    """Ctrl+C, or a second SIGTERM, stops it at once."""

    on_terminate: Callable[[], object] | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGTERM and (drain := self.on_terminate):
            self.on_terminate = None
            drain()
            return
        if self.should_exit:  # requests in progress may have been given the rest of the drain time
            for task in list(self.server_state.tasks):
                task.get_loop().call_soon_threadsafe(task.cancel)
        super().handle_exit(sig, frame)


def create_server(gateway: Gateway) -> uvicorn.Server:
    return _Guest(_config(gateway))


def _config(gateway: Gateway) -> uvicorn.Config:
    return uvicorn.Config(
        app_for(gateway),
        log_config=None,
        log_level=logging.WARNING,
        access_log=False,
        proxy_headers=False,  # the app knows which proxies to trust
        ws_max_size=int(largest_event(gateway.settings) * FRAME_MARGIN),
        ws_per_message_deflate=False,  # audio barely compresses
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


async def serve(gateway: Gateway, listener: socket.socket, on_ready: Callable[[], None]) -> bool:
    """Serve until a signal comes. False if the gateway could not start, which it has logged."""
    server, loop = _Draining(_config(gateway)), asyncio.get_running_loop()
    draining, ours = Background(), copy_context()  # a signal can land in any call's context

    async def drain() -> None:
        deadline = loop.time() + gateway.settings.drain_seconds
        await gateway.drain()
        if not server.should_exit:  # requests in progress, such as tasks, have the rest of the time
            left = int(deadline - loop.time())
            server.config.timeout_graceful_shutdown = max(SHUTDOWN_SECONDS, left)
            server.should_exit = True

    server.on_terminate = lambda: loop.call_soon_threadsafe(draining.start, drain(), context=ours)

    def started(loading: asyncio.Task[object]) -> None:
        if loading.cancelled() or loading.exception():
            server.should_exit = True
        else:
            gc.freeze()  # or each full collection walks every library, and all calls stutter
            on_ready()

    loading = gateway.start()
    loading.add_done_callback(started)
    await server.serve([listener])
    await draining.stop()
    return loading.cancelled() or not loading.exception()


@asynccontextmanager
async def serving_privately(gateway: Gateway) -> AsyncIterator[str]:
    """On a loopback port, for a command of ours. Yields the address once the gateway is ready."""
    server = create_server(gateway)
    with listen("127.0.0.1", 0) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await gateway.start()
            gc.freeze()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
