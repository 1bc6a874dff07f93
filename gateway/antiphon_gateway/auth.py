"""Who may do what: the operator's key, and the short-lived secrets that it mints."""

import hashlib
import hmac
import os
import secrets
import time
from dataclasses import asdict, dataclass, field

from starlette.requests import HTTPConnection

from antiphon_agents import ConfigError
from antiphon_agents.storage.data_dir import make_data_dir
from antiphon_agents.storage.database import Database

from .errors import ApiError, Json
from .settings import Settings
from .tables import client_secrets, migrate

SECRET_PREFIX = "ek_"
REMEMBER_EXPIRED_SECONDS = 86_400
"""So that a client with an old secret is told that it expired."""


@dataclass(frozen=True)
class Grant:
    """The calls that a credential opens. Only the operator's is bound to no agent."""

    agent: str | None = None
    thread_id: str | None = None
    state: Json = field(default_factory=dict)
    session: Json = field(default_factory=dict)
    is_public: bool = False

    @property
    def is_operator(self) -> bool:
        return self.agent is None

    def require_operator(self) -> None:
        if not self.is_operator:
            message = "A client secret opens calls and nothing else. Use the API key."
            raise ApiError("insufficient_permissions", message, status=403)


class Auth:
    def __init__(self, api_key: str, database: Database) -> None:
        self._key_digest = digest_of(api_key)
        self._database = database

    async def check(self, credential: str | None) -> Grant:
        if not credential:
            raise _refusal("No credential was sent. Send 'Authorization: Bearer KEY'.")
        digest = digest_of(credential)
        if hmac.compare_digest(digest, self._key_digest):
            return Grant()
        if credential.startswith(SECRET_PREFIX):
            await migrate(self._database)
            async with self._database.transaction() as connection:
                rows = await connection.execute(client_secrets.select().filter_by(digest=digest))
            if row := rows.first():
                if time.time() >= row.expires_at:
                    raise _refusal("This client secret has expired. Mint a new one.")
                return Grant(**row.grant)
        raise _refusal("This API key or client secret is not valid.")

    async def authenticate(self, request: HTTPConnection) -> Grant:
        return await self.check(bearer_token(request.headers.get("authorization")))

    async def require_operator(self, request: HTTPConnection) -> Grant:
        grant = await self.authenticate(request)
        grant.require_operator()
        return grant

    async def mint(self, grant: Grant, seconds: int) -> tuple[str, int]:
        """A new secret and its expiry. Only its digest is stored."""
        secret, now = SECRET_PREFIX + secrets.token_hex(24), round(time.time())
        row = {"digest": digest_of(secret), "expires_at": now + seconds, "grant": asdict(grant)}
        long_expired = client_secrets.c.expires_at < now - REMEMBER_EXPIRED_SECONDS
        async with self._database.transaction() as connection:
            await connection.execute(client_secrets.delete().where(long_expired))
            await connection.execute(client_secrets.insert().values(row))
        return secret, now + seconds


def bearer_token(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def api_key_of(settings: Settings) -> str:
    """The one that is set, or else the one in the data folder, which is made on first use."""
    if settings.api_key and (given := settings.api_key.get_secret_value().strip()):
        return given
    file = make_data_dir(settings.data_dir) / "api_key"
    try:
        if not (key := file.read_text("utf-8-sig").strip() if file.exists() else ""):
            key = f"ak_{secrets.token_hex(24)}"
            with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
                opened.write(f"{key}\n")
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot keep the API key in {file}: {error}.") from error
    return key


def digest_of(credential: str) -> str:
    return hashlib.sha256(credential.encode()).hexdigest()


def _refusal(message: str) -> ApiError:
    return ApiError("invalid_api_key", message, status=401)
