"""A tool that is an HTTP request."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Any, Unpack
from urllib.parse import quote

import httpx2

from ..errors import ConfigError, ToolError
from ..fetch import read_body
from ..schemas import Schema
from .function import Tool, ToolOptions

logger = logging.getLogger(__name__)

LARGEST_ANSWER_BYTES = 256 * 2**10
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def webhook(
    url: str,
    parameters: Mapping[str, Any] | None = None,
    method: str = "POST",
    headers: Mapping[str, str] | None = None,
    **options: Unpack[ToolOptions],
) -> Tool:
    """Arguments fill the URL's {placeholders}. The rest go in the query of a GET, else as JSON."""
    if not re.match(r"https?://[^/{}]+(/|$)", url):
        raise ConfigError("The url must begin with http:// or https:// and a fixed host.")
    schema = Schema({"type": "object", **(parameters or {})}).json
    if parameters and schema.keys() - {"type"} and "properties" not in schema:
        raise ConfigError("`parameters` is a JSON Schema. Put each parameter under `properties`.")
    placed = PLACEHOLDER.findall(url)
    if unknown := set(placed) - set(schema.get("required", ())):
        raise ConfigError(f"The url uses {{{unknown.pop()}}}. Make it a required parameter.")

    async def request(arguments: dict[str, Any]) -> str:
        target = httpx2.URL(PLACEHOLDER.sub(lambda found: _segment(arguments[found[1]]), url))
        declared = schema.get("properties", {}).keys() - {*placed, *target.params}
        rest = {name: value for name, value in arguments.items() if name in declared}
        if in_query := method in ("GET", "DELETE"):
            target = target.copy_merge_params(rest) if rest else target
        async with (
            await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=None) as http,
            http.stream(method, target, json=None if in_query else rest) as response,
        ):
            try:
                body = await read_body(response, LARGEST_ANSWER_BYTES)
            except ValueError:
                limit = LARGEST_ANSWER_BYTES // 2**10
                raise ToolError(f"The service's answer is larger than {limit} KiB.") from None
        text = body.decode(response.encoding or "utf-8", "replace")
        if not response.is_success:
            code = response.status_code
            status = f"{code} {httpx2.codes.get_reason_phrase(code)}".strip()
            logger.warning("The webhook at %s answered %s: %r", target.host, status, text[:500])
            raise ToolError(f"The service answered {status}.")
        return text or "Done."

    options.setdefault("side_effects", method != "GET")
    return Tool(request, parameters=schema, **options)


def _segment(value: Any) -> str:
    if str(value) in ("", ".", ".."):
        raise ToolError(f"{value!r} cannot be part of a URL.")
    return quote(str(value), safe="")
