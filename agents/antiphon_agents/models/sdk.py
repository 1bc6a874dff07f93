"""What the adapters over OpenAI's and Anthropic's SDKs have in common."""

import difflib
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import anyio.to_thread
import httpx2

from ..errors import ConfigError, ModelError, first_line
from ..messages import Audio, Part, Thought
from .base import ModelRequest
from .failures import as_model_error
from .optional_fields import FieldNegotiation, Json, Wishes

logger = logging.getLogger(__name__)

PROBE_SECONDS = 3
KEEPALIVE_SECONDS = 120
HUNG_UP = (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError)


class SdkModel:
    history_tokens = 32_000
    _package, _client_class = "openai", "AsyncOpenAI"
    _reasoning_field = "reasoning_effort"

    def __init__(self, name: str, base_url: str | None, api_key: str) -> None:
        self.name = name
        self._model = name.partition(":")[2]
        self._base_url, self._api_key = base_url, api_key
        self._sdk: Any = None
        self._client: Any = None
        self._refused: list[tuple[str, Any]] = []
        self._accepted: set[str] = set()

    def can_hear(self, audio: Audio) -> bool:
        return False

    async def load(self) -> None:
        await self._connect()
        try:
            listing = await self._list_models()
        except self._sdk.AuthenticationError as error:
            raise ConfigError(f"The provider of {self.name} refused its API key.") from error
        except self._sdk.APIConnectionError:
            logger.warning("%s does not answer at %s yet.", self.name, self._client.base_url)
        except (self._sdk.APIError, ValueError):
            logger.debug("The provider of %s does not list its models.", self.name)
        else:
            self._check_listing(listing)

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

    def _wishes(self, request: ModelRequest) -> Wishes:
        raise NotImplementedError

    def _body(self, request: ModelRequest, granted: Json) -> Json:
        """The endpoint's arguments, given those wishes that the model has not refused."""
        raise NotImplementedError

    def _own_thought(self, parts: Iterable[Part | None]) -> Any:
        own = (p.block for p in parts if isinstance(p, Thought) and p.model == self.name)
        return next(own, None)

    async def _create(self, request: ModelRequest) -> Any:
        """What a model refuses is not sent again, once a request has succeeded without it."""
        negotiation = FieldNegotiation(self._wishes(request), self._refused, self._accepted)
        while True:
            granted = negotiation.fields
            try:
                stream = await self._send({**self._body(request, granted), "stream": True})
                break
            except (self._sdk.BadRequestError, self._sdk.UnprocessableEntityError) as error:
                if not negotiation.concede(error.response.text):
                    raise
        news = [each for each in negotiation.refused if each not in self._refused]
        self._refused += news
        self._accepted.update(granted)
        field = self._reasoning_field
        if request.reasoning and field in dict(news) and granted.get(field, "none") == "none":
            logger.warning("%s refuses to reason here, and answers without it.", self.name)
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

    async def _list_models(self) -> Any:
        response = await self._client.models.with_raw_response.list(timeout=PROBE_SECONDS)
        return json.loads(response.http_response.text)

    def _check_listing(self, listing: Any) -> None:
        if not (isinstance(listing, dict) and isinstance(models := listing.get("data"), list)):
            return
        offered = {str(model.get("id")): model for model in models if isinstance(model, dict)}
        names = self._model, f"{self._model}:latest", f"models/{self._model}"
        if ours := next((offered[name] for name in names if name in offered), None):
            if end := ours.get("shutdown_date") or ours.get("retires_at"):
                logger.warning("%s shuts down on %.10s. Choose another model.", self.name, end)
        elif offered and not listing.get("has_more"):
            nearest = difflib.get_close_matches(self._model, offered, cutoff=0)
            self._report_unlisted(
                f"The provider does not list {self._model!r}. Nearest: {', '.join(nearest)}."
            )

    @contextmanager
    def _as_model_errors(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.AuthenticationError as error:  # its message may quote the key
            raise ModelError(f"The provider of {self.name} refused its API key.") from error
        except self._sdk.APIStatusError as error:
            raise as_model_error(self.name, error.body, error.response) from error
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            raise ModelError(f"The connection to {self.name} failed.") from error
        except (self._sdk.APIError, ValueError) as error:
            body = getattr(error, "body", None) or {"message": first_line(error)}
            raise as_model_error(self.name, body) from error
