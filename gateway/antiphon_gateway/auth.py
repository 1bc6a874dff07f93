"""Who may do what: the operator's keys, and the short-lived secrets that they mint."""

import hmac
import os
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

import sqlalchemy as sa
from filelock import FileLock
from starlette.requests import HTTPConnection

from antiphon_agents import ConfigError
from antiphon_agents.storage.data_dir import make_data_dir
from antiphon_agents.storage.database import Database

from .errors import ApiError, Json
from .keys import KEY_PREFIX, Keys, Scope, digest_of, new_credential
from .limits import Limits, too_fast
from .network import source_of
from .rates import PerMinute
from .settings import Settings
from .tables import client_secrets, migrate

SECRET_PREFIX = "ek_"
REMEMBER_EXPIRED_SECONDS = 86_400
"""So that a client with an old secret is told that it expired."""
UNGUESSABLE_LENGTH = 32


@dataclass(frozen=True)
class Grant:
    """What a credential opens. A key is bound to no agent, and a secret to one."""

    agent: str | None = None
    thread_id: str | None = None
    state: Json = field(default_factory=dict)
    session: Json = field(default_factory=dict)
    is_public: bool = False
    scopes: Sequence[str] = ()
    key_digest: str | None = None
    """Of the named key that this is, or that minted it."""
    client_layer: bool = False
    """Whether a secret's holder may add instructions and tools."""
    error_details: bool = False
    """Whether a secret's holder is told why a model failed."""
    id: str = ""
    """It tells one credential, or one phone call, from another."""

    @property
    def is_operator(self) -> bool:
        return self.agent is None

    def require(self, *scopes: Scope) -> None:
        """With no scopes, any key will do."""
        lacking = [scope for scope in scopes if not {scope, "all"} & {*self.scopes}]
        if not self.is_operator:
            message = "A client secret opens calls and nothing else. Use the API key."
        elif lacking:
            message = f"This key lacks the scope '{lacking[0]}'."
        else:
            return
        raise ApiError("insufficient_permissions", message, status=403)

    def require_calling(self) -> None:
        if self.is_operator:
            self.require("calls")


class Auth:
    def __init__(self, api_key: str, database: Database, limits: Limits) -> None:
        self._key_digest = digest_of(api_key)
        self._database, self._keys, self._limits = database, Keys(database), limits
        self._failures = PerMinute()

    async def check(self, credential: str | None, source: str) -> Grant:
        """A guesser must not lock out others behind the same address, so long ones still pass."""
        if not credential:
            raise _refusal("No credential was sent. Send 'Authorization: Bearer KEY'.")
        is_checked = len(credential) >= UNGUESSABLE_LENGTH or not self._failures.is_used_up(source)
        if is_checked and (grant := await self._look_up(credential)):
            return grant
        if self._failures.take(source, self._limits.max_failed_auths_per_minute):
            raise _refusal("This API key or client secret is not valid.")
        message = "Too many wrong credentials have come from here. Try again in a minute."
        raise too_fast("max_failed_auths_per_minute", message, retry_seconds=60)

    async def authenticate(self, request: HTTPConnection) -> Grant:
        credential = bearer_token(request.headers.get("authorization"))
        return await self.check(credential, source_of(request))

    async def require(self, request: HTTPConnection, *scopes: Scope) -> Grant:
        (grant := await self.authenticate(request)).require(*scopes)
        return grant

    def guard(self, *scopes: Scope) -> Callable[[HTTPConnection], Awaitable[Grant]]:
        """For a router to depend on."""

        async def admit(request: HTTPConnection) -> Grant:
            return await self.require(request, *scopes)

        return admit

    async def mint(self, grant: Grant, seconds: int) -> tuple[str, int]:
        """A new secret and its expiry. Only its digest is stored."""
        secret, now = new_credential(SECRET_PREFIX), round(time.time())
        row = {"digest": (digest := digest_of(secret)), "expires_at": now + seconds}
        row |= {"grant": asdict(grant), "thread_id": grant.thread_id}
        row["key_check"] = self._key_check(digest)
        async with self._database.transaction() as connection:
            await connection.execute(client_secrets.insert().values(row))
        return secret, now + seconds

    async def forget_expired(self) -> None:
        long_expired = client_secrets.c.expires_at < time.time() - REMEMBER_EXPIRED_SECONDS
        async with self._database.transaction() as connection:
            await connection.execute(client_secrets.delete().where(long_expired))

    async def delete_secrets(self, thread_ids: Collection[str], digests: Collection[str]) -> bool:
        """Those for these threads, and those with these digests. False if there was none."""
        theirs = client_secrets.c.thread_id.in_(thread_ids) | client_secrets.c.digest.in_(digests)
        async with self._database.transaction() as connection:
            return bool((await connection.execute(client_secrets.delete().where(theirs))).rowcount)

    async def tie_secrets_to_key(self) -> None:
        """Those from before there was such a tie. A migration does not know the key."""
        untied = sa.select(client_secrets.c.digest).filter_by(key_check=None)
        async with self._database.transaction() as connection:
            for digest in list(await connection.scalars(untied)):
                its_row = client_secrets.update().filter_by(digest=digest)
                await connection.execute(its_row.values(key_check=self._key_check(digest)))

    def _key_check(self, secret_digest: str) -> str:
        """It ties a secret to the API key, so that changing the key ends it."""
        return hmac.digest(self._key_digest.encode(), secret_digest.encode(), "sha256").hex()

    async def _look_up(self, credential: str) -> Grant | None:
        digest = digest_of(credential)
        if hmac.compare_digest(digest, self._key_digest):
            return Grant(scopes=["all"], id="api key")
        if credential.startswith(KEY_PREFIX):
            for key in await self._keys.listing(digest=digest):
                return Grant(scopes=key.scopes, key_digest=digest, id=digest)
        return await self._look_up_secret(digest) if credential.startswith(SECRET_PREFIX) else None

    async def _look_up_secret(self, digest: str) -> Grant | None:
        await migrate(self._database)
        async with self._database.transaction() as connection:
            rows = await connection.execute(client_secrets.select().filter_by(digest=digest))
        if not (row := rows.first()):
            return None
        if time.time() >= row.expires_at:
            raise _refusal("This client secret has expired. Mint a new one.")
        grant = Grant(**row.grant | {"id": digest})
        is_the_api_keys = not (grant.key_digest or grant.is_public)
        if is_the_api_keys and row.key_check not in (None, self._key_check(digest)):
            raise _refusal("The API key has changed since this client secret was minted.")
        if grant.key_digest and not await self._keys.listing(digest=grant.key_digest):
            raise _refusal("The key that minted this client secret has been revoked.")
        return grant


def bearer_token(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def api_key_of(settings: Settings) -> str:
    """The one that is set, or else the one in the data folder, which is made on first use."""
    if settings.api_key and (given := settings.api_key.get_secret_value().strip()):
        return given
    file = make_data_dir(settings.data_dir) / "api_key"
    try:
        with FileLock(f"{file}.lock"):  # replicas may start at once
            if not (key := file.read_text("utf-8-sig").strip() if file.exists() else ""):
                key = new_credential(KEY_PREFIX)
                with open(file, "w", opener=partial(os.open, mode=0o600)) as opened:
                    opened.write(f"{key}\n")
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot keep the API key in {file}: {error}.") from error
    return key


def _refusal(message: str) -> ApiError:
    return ApiError("invalid_api_key", message, status=401)
