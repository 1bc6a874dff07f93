"""Downloading from a URL that a user gave, which must not become a way into our own network."""

import asyncio
import ipaddress
import socket

import httpx2

from .errors import InputError, first_line

DEADLINE_SECONDS = 20
MOST_REDIRECTS = 5
NAT64 = ipaddress.ip_network("64:ff9b::/96")


async def fetch(url: str, largest_bytes: int, *, allow_private: bool) -> bytes:
    try:
        target = httpx2.URL(url)
        async with asyncio.timeout(DEADLINE_SECONDS):
            for _ in range(MOST_REDIRECTS + 1):
                if isinstance(got := await _get(target, largest_bytes, allow_private), bytes):
                    return got
                target = got
        reason = f"it redirects more than {MOST_REDIRECTS} times"
    except TimeoutError:
        reason = f"it took more than {DEADLINE_SECONDS} s"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
        reason = first_line(error)
    raise InputError(f"Cannot fetch {url[:200]}: {reason}.")


async def read_body(response: httpx2.Response, largest_bytes: int) -> bytes:
    """Raises ValueError as soon as the body proves too large."""
    body, declared = bytearray(), int(response.headers.get("content-length", 0))
    if declared <= largest_bytes:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > largest_bytes:
                break
        else:
            return bytes(body)
    raise ValueError(f"it is larger than {largest_bytes:,} bytes")


async def _get(url: httpx2.URL, largest_bytes: int, allow_private: bool) -> bytes | httpx2.URL:
    """The body, or where it redirects to."""
    if url.scheme not in ("http", "https"):
        raise ValueError("only http and https are supported")
    host = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(host, url.port, type=socket.SOCK_STREAM)
    addresses = sorted({str(info[4][0]) for info in found}, key=lambda address: ":" in address)
    if not (allow_private or all(map(is_public, addresses))):
        raise ValueError(f"{url.host} is a private address, which needs allow_private_urls")
    # Connecting to the address that was checked leaves no second lookup to answer differently.
    pinned = url.copy_with(host=addresses[0])
    headers = {"Host": url.netloc.decode(), "Accept-Encoding": "identity"}
    async with (
        await asyncio.to_thread(httpx2.AsyncClient, trust_env=False, timeout=None) as http,
        http.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as response,
    ):
        if response.has_redirect_location:
            return url.join(response.headers["location"])
        if not response.is_success:
            raise ValueError(f"it answered {response.status_code}")
        if response.headers.get("content-encoding", "identity") != "identity":
            raise ValueError("it came compressed, so its size is unknown")
        return await read_body(response, largest_bytes)


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast
