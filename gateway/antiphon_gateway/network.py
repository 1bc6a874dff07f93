"""Addresses and listening sockets."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from starlette.requests import HTTPConnection

from antiphon_agents import ConfigError

Address = tuple[str, int]


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, take: Callable[[bytes, Address], None]) -> None:
        self._take = take

    def datagram_received(self, data: bytes, addr: Address) -> None:
        self._take(data, addr[:2])


async def receive_datagrams(
    bound: socket.socket, take: Callable[[bytes, Address], None]
) -> asyncio.DatagramTransport:
    return await serve_datagrams(bound, _Datagrams(take))


async def serve_datagrams(
    bound: socket.socket, protocol: asyncio.DatagramProtocol
) -> asyncio.DatagramTransport:
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_datagram_endpoint(lambda: protocol, sock=bound)
    # uvloop turns this on, which would let another program take the port from us.
    transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return transport


def send_datagram(transport: asyncio.DatagramTransport, data: bytes, to: Address) -> None:
    """One to an address of the wrong family is lost, like any that cannot be delivered."""
    with suppress(ValueError):  # which only uvloop raises
        transport.sendto(data, to)


def write_or_drop(writer: asyncio.StreamWriter, data: bytes, largest_backlog: int) -> None:
    """Without waiting. A peer that has stopped reading loses its connection."""
    if not writer.is_closing():
        writer.write(data)
        if writer.transport.get_write_buffer_size() > largest_backlog:
            writer.transport.abort()


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def source_of(request: HTTPConnection) -> str:
    """Who a request is from, for limits. One IPv6 subscriber has a whole /64."""
    address = as_address(host := request.client.host if request.client else "")
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return host


def is_allowed(host: str, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    address = as_address(host)
    return address is not None and any(address in network for network in networks)


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def bind_udp(host: str, port: int) -> socket.socket:
    bound = socket.socket(family_of(host), socket.SOCK_DGRAM)
    try:
        if bound.family == socket.AF_INET6:  # as for TCP, so that no address comes in disguise
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        bound.bind((host, port))
    except OSError:
        bound.close()
        raise
    return bound


def our_address_towards(host: str) -> str:
    """Asks the routing table, and sends nothing."""
    with socket.socket(family_of(host), socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        return str(probe.getsockname()[0])


def cannot_listen(host: str, port: int, error: OSError, setting: str) -> ConfigError:
    cause = (error.strerror or str(error)).partition(" (")[0]
    return ConfigError(
        f"Cannot listen on {host} port {port}: {cause}. Choose another with {setting}."
    )


def listen(host: str, port: int, setting: str = "--host or --port") -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=family_of(host))
    except OSError as error:
        raise cannot_listen(host, port, error, setting) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
