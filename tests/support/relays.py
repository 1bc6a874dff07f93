"""What can stand between a client and a server: a network that fails, coturn and nginx."""

import asyncio
import itertools
import os
import random
import re
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from antiphon_gateway.network import bind_udp

from . import needs
from .servers import until

# Below those that the system hands out, and apart from other workers', so none is taken meanwhile.
_first = 20_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12 * 1000
_ports = itertools.cycle(random.sample(range(_first, _first + 1000, 4), 250))


def free_port():
    """An even one. The three after it are the caller's too."""
    for port in itertools.islice(_ports, 250):
        with suppress(OSError), socket.socket() as tcp, bind_udp("127.0.0.1", port):
            tcp.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")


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


@asynccontextmanager
async def nginx(first_port, second_port):
    """With the example's configuration, less TLS. Yields its URL."""
    example = (Path(__file__).parents[2] / "examples/nginx.conf").read_text()
    example = example.replace("443 ssl", f"127.0.0.1:{(port := free_port())}")
    example = example.replace("10.0.0.11:8000", f"127.0.0.1:{first_port}")
    example = example.replace("10.0.0.12:8000", f"127.0.0.1:{second_port}")
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    http = "".join(f"{kind}_temp_path nginx_{kind};" for kind in kinds) + re.sub(
        "ssl_.*", "", example
    )
    top = "daemon off; master_process off; pid nginx.pid; events {}"
    Path("nginx.conf").write_text(f"{top} http {{ {http} }}")
    options = "-p", Path.cwd(), "-c", "nginx.conf", "-e", "nginx.log"
    process = await asyncio.create_subprocess_exec(needs.program("nginx", "nginx-light"), *options)
    try:
        await until(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        await process.wait()
