"""What the adapters over OpenAI's SDK have in common."""

import difflib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
import openai

from ..errors import ConfigError, ModelError, first_line
from .base import ModelRequest

logger = logging.getLogger(__name__)

PROBE_SECONDS = 3
KEEPALIVE_SECONDS = 120


class OpenAIClientModel:
    history_tokens = 32_000

    def __init__(self, name: str, base_url: str | None, api_key: str) -> None:
        self.name = name
        self._model = name.partition(":")[2]
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=KEEPALIVE_SECONDS)
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=api_key,
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(limits=limits),
        )

    async def load(self) -> None:
        try:
            offered = await self._list_models()
        except openai.AuthenticationError as error:
            raise ConfigError(f"The provider of {self.name} refused its API key.") from error
        except openai.APIConnectionError:
            logger.warning("%s does not answer at %s yet.", self.name, self._client.base_url)
        except (openai.APIError, ValueError):
            logger.debug("The provider of %s does not list its models.", self.name)
        else:
            if offered and self._model not in offered:
                nearest = difflib.get_close_matches(self._model, offered, cutoff=0)
                self._report_unlisted(
                    f"The provider does not list {self._model!r}. Nearest: {', '.join(nearest)}."
                )

    async def warm_up(self, request: ModelRequest) -> None:
        with suppress(openai.APIError, ValueError):
            await self._list_models()  # leaves a connection open

    async def close(self) -> None:
        await self._client.close()

    def _report_unlisted(self, message: str) -> None:
        logger.warning(message)  # many servers answer to any name

    async def _list_models(self) -> list[str]:
        response = await self._client.models.with_raw_response.list(timeout=PROBE_SECONDS)
        match json.loads(response.text):
            case {"data": list(models)}:
                return [str(model.get("id")) for model in models if isinstance(model, dict)]
        return []

    @contextmanager
    def _as_model_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.AuthenticationError as error:  # its message may quote the key
            raise ModelError(f"The provider of {self.name} refused its API key.") from error
        except openai.APIStatusError as error:
            reason = _reason(error.body) or error.response.reason_phrase
            raise ModelError(f"{self.name} answered {error.status_code}: {reason}") from error
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise ModelError(f"The connection to {self.name} failed.") from error
        except (openai.APIError, ValueError) as error:
            raise ModelError(f"{self.name} failed: {first_line(error)}") from error


def _reason(body: Any) -> str:
    return str(body.get("message", ""))[:300] if isinstance(body, dict) else ""
