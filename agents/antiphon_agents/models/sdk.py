"""What the adapters over OpenAI's and Anthropic's SDKs have in common."""

import difflib
import json
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import anyio.to_thread
import httpx2

from ..errors import ConfigError, ModelError, first_line
from ..messages import Audio
from .base import ModelRequest

logger = logging.getLogger(__name__)

Json = dict[str, Any]
Wishes = Mapping[str, Sequence[Any]]
"""Fields that a request can do without, each with its values from the best down."""

PROBE_SECONDS = 3
KEEPALIVE_SECONDS = 120
HUNG_UP = (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError)


class SdkModel:
    history_tokens = 32_000
    _package, _client_class = "openai", "AsyncOpenAI"

    def __init__(self, name: str, base_url: str | None, api_key: str) -> None:
        self.name = name
        self._model = name.partition(":")[2]
        self._base_url, self._api_key = base_url, api_key
        self._sdk: Any = None
        self._client: Any = None
        self._refused: list[tuple[str, Any]] = []

    def can_hear(self, audio: Audio) -> bool:
        return False

    async def load(self) -> None:
        await self._connect()
        try:
            offered = await self._list_models()
        except self._sdk.AuthenticationError as error:
            raise ConfigError(f"The provider of {self.name} refused its API key.") from error
        except self._sdk.APIConnectionError:
            logger.warning("%s does not answer at %s yet.", self.name, self._client.base_url)
        except (self._sdk.APIError, ValueError):
            logger.debug("The provider of %s does not list its models.", self.name)
        else:
            if offered and not {self._model, f"{self._model}:latest"} & {*offered}:
                nearest = difflib.get_close_matches(self._model, offered, cutoff=0)
                self._report_unlisted(
                    f"The provider does not list {self._model!r}. Nearest: {', '.join(nearest)}."
                )

    async def warm_up(self, request: ModelRequest) -> None:
        await self._connect()
        with suppress(self._sdk.APIError, ValueError):
            await self._list_models()  # leaves a connection open

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _connect(self) -> None:
        if not self._client:
            client = await anyio.to_thread.run_sync(self._make_client)
            self._client = self._client or client

    def _make_client(self) -> Any:
        """Importing an SDK takes about a second, which would stall every call."""
        self._sdk = import_module(self._package)
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=KEEPALIVE_SECONDS)
        client = getattr(self._sdk, self._client_class)(
            base_url=self._base_url,
            api_key=self._api_key,
            max_retries=0,
            http_client=self._sdk.DefaultAsyncHttpxClient(limits=limits),
        )
        self._endpoint(client)  # which is imported on first use too
        return client

    def _endpoint(self, client: Any) -> Callable[..., Awaitable[Any]]:
        raise NotImplementedError

    async def _create(self, body: Json, wishes: Wishes) -> Any:
        """Models of one provider differ in what they take. What one refuses is not sent again."""
        refused = list(self._refused)
        while True:
            untried = {
                key: [
                    value for value in values if value is not None and (key, value) not in refused
                ]
                for key, values in wishes.items()
            }
            extra = {key: values[0] for key, values in untried.items() if values}
            try:
                stream = await self._send({**body, "stream": True, "extra_body": extra})
            except self._sdk.BadRequestError as error:
                if not (blamed := [field for field in extra.items() if field[0] in error.message]):
                    raise
                refused.append(blamed[0])
            else:
                self._refused = refused
                return stream

    async def _send(self, arguments: Json) -> Any:
        """A server may close a kept connection just as it is used again, and is then asked anew."""
        try:
            return await self._endpoint(self._client)(**arguments)
        except self._sdk.APIConnectionError as error:
            if not isinstance(error.__cause__, HUNG_UP):
                raise
        return await self._endpoint(self._client)(**arguments)

    def _report_unlisted(self, message: str) -> None:
        logger.warning(message)  # many servers answer to aliases, or to any name

    async def _list_models(self) -> list[str]:
        response = await self._client.models.with_raw_response.list(timeout=PROBE_SECONDS)
        match json.loads(response.http_response.text):
            case {"data": list(models)} as listing if not listing.get("has_more"):
                return [str(model.get("id")) for model in models if isinstance(model, dict)]
        return []

    @contextmanager
    def _as_model_errors(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.AuthenticationError as error:  # its message may quote the key
            raise ModelError(f"The provider of {self.name} refused its API key.") from error
        except self._sdk.APIStatusError as error:
            reason = _reason(error.body) or error.response.reason_phrase
            how = "failed" if error.status_code < 400 else f"answered {error.status_code}"
            raise ModelError(f"{self.name} {how}: {reason}") from error
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            raise ModelError(f"The connection to {self.name} failed.") from error
        except (self._sdk.APIError, ValueError) as error:
            raise ModelError(f"{self.name} failed: {first_line(error)}") from error


def _reason(body: Any) -> str:
    match body:
        case {"message": message} | {"error": {"message": message}}:
            return str(message)[:300]
    return ""
