"""A call through OpenAI's Python SDK, with a secret that it mints."""

import asyncio
import json
from contextlib import asynccontextmanager

import openai

from .caller import Caller


@asynccontextmanager
async def sdk_call(url, key, **session):
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=key) as operator:
        secret = await operator.realtime.client_secrets.create(
            session={"type": "realtime", **session}
        )
        client = operator.with_options(api_key=secret.value)
        async with client.realtime.connect(model="gpt-realtime") as connection:
            caller = Caller(lambda text: connection.send(json.loads(text)))

            async def read():
                async for event in connection:
                    caller.take(event.to_dict())

            reading = asyncio.create_task(read())
            yield caller
            assert not reading.done(), reading.exception()
            reading.cancel()
