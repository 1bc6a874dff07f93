"""Running the gateway as a program of its own."""

import asyncio
import gc
import logging
import socket
from collections.abc import Callable

import uvicorn

from .app import app_for
from .gateway import Gateway

LARGEST_FRAME_BYTES = 32 * 2**20
"""Above the protocol's limits, so that an event a little too large gets an error, not a hang-up."""
SHUTDOWN_SECONDS = 5


def create_server(gateway: Gateway) -> uvicorn.Server:
    config = uvicorn.Config(
        app_for(gateway),
        log_config=None,
        log_level=logging.WARNING,
        access_log=False,
        ws_max_size=LARGEST_FRAME_BYTES,
        ws_per_message_deflate=False,  # audio barely compresses
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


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
