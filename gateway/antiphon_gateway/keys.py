"""Named API keys, each with its scopes. Only a digest of a key is stored."""

import hashlib
import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from antiphon_agents import InputError
from antiphon_agents.errors import suggest
from antiphon_agents.storage.database import Database, insert_into

from .tables import api_keys, migrate

Scope = Literal[
    "all",
    "secrets",
    "calls",
    "dial",
    "audio",
    "tasks",
    "history",
    "consultations",
    "knowledge",
    "metrics",
]
SCOPES: tuple[Scope, ...] = get_args(Scope)
KEY_PREFIX = "ak_"
LONGEST_NAME = 64


@dataclass(frozen=True)
class Key:
    digest: str
    name: str
    scopes: list[str]
    created_at: float


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, name: str, scopes: Iterable[str]) -> str:
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise InputError(f"A key's name must be 1 to {LONGEST_NAME} printable characters.")
        if not (scopes := [*dict.fromkeys(scopes)]):
            raise InputError(f"A key needs a scope. Choose from: {', '.join(SCOPES)}.")
        if unknown := [scope for scope in scopes if scope not in SCOPES]:
            raise InputError(f"There is no scope {unknown[0]!r}. {suggest(unknown[0], SCOPES)}")
        key = Key(digest_of(value := new_credential(KEY_PREFIX)), name, scopes, time.time())
        await migrate(self._database)
        async with self._database.transaction() as connection:
            insert = insert_into(connection, api_keys).values(asdict(key)).on_conflict_do_nothing()
            if not await connection.scalar(insert.returning(api_keys.c.name)):
                raise InputError(
                    f"There is a key {name!r} already. Revoke it, or choose another name."
                )
        return value

    async def listing(self, **equal_to: str) -> list[Key]:
        await migrate(self._database)
        query = api_keys.select().filter_by(**equal_to).order_by(api_keys.c.created_at)
        async with self._database.transaction() as connection:
            return [Key(**row) for row in (await connection.execute(query)).mappings()]

    async def revoke(self, name: str) -> None:
        if name not in (names := [key.name for key in await self.listing()]):
            raise InputError(f"There is no key {name!r}. {suggest(name, names)}")
        async with self._database.transaction() as connection:
            await connection.execute(api_keys.delete().filter_by(name=name))


def new_credential(prefix: str) -> str:
    """Too random to guess, which is why a fast digest is enough."""
    return prefix + secrets.token_hex(24)


def digest_of(credential: str) -> str:
    return hashlib.sha256(credential.encode()).hexdigest()
