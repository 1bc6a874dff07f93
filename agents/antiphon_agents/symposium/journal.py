"""Finished work, kept so that a run which starts again need not repeat it."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import TypeAdapter

Kept = TypeVar("Kept")

PHASE, CALL = "phase:", "call:"
"""What keys begin with."""


class Journal:
    """This one forgets. A gateway's keeps its entries in the database."""

    async def read(self, key: str) -> Any:
        return None

    async def write(self, key: str, value: Any) -> None:
        pass

    async def once(
        self, key: str, shape: TypeAdapter[Kept], work: Callable[[], Awaitable[Kept]]
    ) -> Kept:
        if (kept := await self.read(key)) is not None:
            return shape.validate_python(kept)
        result = await work()
        await self.write(key, shape.dump_python(result, mode="json"))
        return result
