"""Running the gateway as a program of its own."""

import asyncio
import gc
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn

from .app import app_for
from .gateway import Gateway
from .network import listen

LARGEST_FRAME_BYTES = 32 * 2**20
"""Above the protocol's limits, so that an event a little too large gets an error, not a hang-up."""
SHUTDOWN_SECONDS = 5


class _Guest(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


def create_server(gateway: Gateway, kind: type[uvicorn.Server] = uvicorn.Server) -> uvicorn.Server:
    config = uvicorn.Config(
        app_for(gateway),
        log_config=None,
        log_level=logging.WARNING,
        access_log=False,
        proxy_headers=False,  # the app knows which proxies to trust
        ws_max_size=LARGEST_FRAME_BYTES,
        ws_per_message_deflate=False,  # audio barely compresses
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return kind(config)


async def serve(gateway: Gateway, listener: socket.socket, on_ready: Callable[[], None]) -> bool:
    """Serve until a signal comes. False if the gateway could not start, which it has logged."""
    server = create_server(gateway)

    def started(loading: asyncio.Task[object]) -> None:
        if loading.cancelled() or loading.exception():
            server.should_exit = True
        else:
            gc.freeze()  # or each full collection walks every library, and all calls stutter
            on_ready()

    loading = gateway.start()
    loading.add_done_callback(started)
    await server.serve([listener])
    return loading.cancelled() or not loading.exception()


@asynccontextmanager
async def serving_privately(gateway: Gateway) -> AsyncIterator[str]:
    """On a loopback port, for a command of ours. Yields the address once the gateway is ready."""
    server = create_server(gateway, _Guest)
    with listen("127.0.0.1", 0) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await gateway.start()
            gc.freeze()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
