"""Images and audio, from wherever they are to a data: URL that a thread can keep."""

import base64
import os
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import anyio.to_thread
import puremagic

from .environment import user_path
from .errors import InputError
from .fetch import fetch
from .messages import Audio, Image

LARGEST_BYTES = 25 * 2**20
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

Media = TypeVar("Media", Image, Audio)


async def load_media(part: Media, allow_private_urls: bool) -> Media:
    data = await read_source(part.source, allow_private_urls)
    return await anyio.to_thread.run_sync(_embed, part, data)


def _embed(part: Media, data: bytes) -> Media:
    try:
        media_type = puremagic.from_string(data, mime=True)
    except (puremagic.PureError, ValueError):
        media_type = "application/octet-stream"
    if isinstance(part, Image) and media_type not in IMAGE_TYPES:
        raise InputError("An image must be a PNG, JPEG, GIF or WebP file.")
    return replace(part, source=f"data:{media_type};base64,{base64.b64encode(data).decode()}")


def split_data_url(source: object) -> tuple[str, str]:
    """The media type, and the data in base64."""
    header, _, data = str(source).partition(",")
    return header.removeprefix("data:").partition(";")[0], data


async def read_source(source: str | bytes | Path, allow_private_urls: bool) -> bytes:
    """Text may be a stranger's, so it never names a file."""
    match source:
        case bytes() | bytearray() | memoryview():
            data = bytes(source)
        case os.PathLike():
            data = await anyio.to_thread.run_sync(_read_file, source)
        case str() if source[:8].lower().startswith(("http://", "https://")):
            data = await fetch(source, LARGEST_BYTES, allow_private=allow_private_urls)
        case str() if source[:8].lower().startswith("data:"):
            data = await anyio.to_thread.run_sync(_decode, source)
        case _:
            raise InputError(
                "An image or a sound is given as bytes, or as an http, https or data: URL. "
                "To open a file, use pathlib.Path."
            )
    if len(data) > LARGEST_BYTES:
        raise InputError(f"The limit for an image or a sound is {LARGEST_BYTES // 2**20} MiB.")
    return data


def _decode(url: str) -> bytes:
    try:
        return base64.b64decode(split_data_url(url)[1])
    except ValueError as error:
        raise InputError(f"This is no valid data: URL: {error}.") from None


def _read_file(path: Path) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            return file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"Cannot read the file: {error}") from None
