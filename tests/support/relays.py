"""What can stand between a client and a server: a network that fails, and coturn."""

import asyncio
import socket
import subprocess
from contextlib import asynccontextmanager, suppress

from . import needs
from .servers import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Network:
    """Carries TCP to a loopback port."""

    def __init__(self, port):
        self.port, self.is_down = port, False
        self._flows, self._writers = set(), []

    def go_silent(self):
        """The connections so far carry nothing more, and neither end is told."""
        for flow in self._flows:
            flow.cancel()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _carry(self, reader, writer):
        self._writers.append(writer)
        if self.is_down:
            return writer.transport.abort()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        self._writers.append(far_writer)
        for ends in ((reader, far_writer), (far_reader, writer)):
            self._flows.add(asyncio.create_task(_copy(*ends)))
        return None


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def network_to(port):
    network = Network(port)
    server = await asyncio.start_server(network._carry, "127.0.0.1", 0)
    network.own_port = server.sockets[0].getsockname()[1]
    network.url = f"http://127.0.0.1:{network.own_port}"
    try:
        yield network
    finally:
        server.close()
        network.go_silent()
        network.cut()


@asynccontextmanager
async def coturn(secret):
    """Yields its URL. It relays to loopback only."""
    options = (
        f"-n -L 127.0.0.1 -E 127.0.0.1 -p {(port := free_port())} --realm test --use-auth-secret "
        f"--static-auth-secret {secret} --allow-loopback-peers --no-cli --no-tls --no-dtls "
        "--denied-peer-ip 0.0.0.0-255.255.255.255 --allowed-peer-ip 127.0.0.1 "
        "--db turn.db --pidfile turn.pid --log-file turn.log --no-stdout-log -m 1"
    )
    program = needs.program("turnserver", "coturn")
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    process = await asyncio.create_subprocess_exec(program, *options.split(), **quiet)
    try:
        await until(lambda: is_listening(port))
        yield f"turn:127.0.0.1:{port}"
    finally:
        process.kill()
        await process.wait()
