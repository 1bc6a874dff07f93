"""The gateway's tables. Users' text is kept as JSON, since PostgreSQL's text cannot hold NUL."""

from pathlib import Path

import sqlalchemy as sa

from antiphon_agents.storage.database import Database

MIGRATIONS = Path(__file__).with_name("migrations"), "antiphon_gateway_version"

metadata = sa.MetaData()
client_secrets = sa.Table(
    "antiphon_client_secrets",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("grant", sa.JSON, nullable=False),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("key_check", sa.Text),
)
consultations = sa.Table(
    "antiphon_consultations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("question", sa.JSON, nullable=False),
    sa.Column("background", sa.JSON, nullable=False),
    sa.Column("in_call", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("phase", sa.Text),
    sa.Column("result", sa.JSON),
    sa.Column("error", sa.JSON),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("depth", sa.Text),
    sa.Column("entry_id", sa.Text),
)
journal = sa.Table(
    "antiphon_consultation_journal",
    metadata,
    sa.Column("consultation_id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)
phone_tickets = sa.Table(
    "antiphon_phone_tickets",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False, index=True),
    sa.Column("content", sa.JSON, nullable=False),
)
replicas = sa.Table(
    "antiphon_replicas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen_at", sa.Double, nullable=False),
)
calls = sa.Table(
    "antiphon_calls",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("session_id", sa.Text, nullable=False, index=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("thread_id", sa.Text, nullable=False, index=True),
    sa.Column("transport", sa.Text, nullable=False),
    sa.Column("replica", sa.Text, nullable=False),
    sa.Column("visitor", sa.Text),
    sa.Column("resume_digest", sa.Text, index=True),
    sa.Column("first_at", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("outcome", sa.Text, index=True),
    sa.Column("recorded_until", sa.Double, index=True),
    sa.Column("turns", sa.JSON, nullable=False),
    sa.Column("credential", sa.Text),
)
recordings = sa.Table(
    "antiphon_recordings",
    metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
api_keys = sa.Table(
    "antiphon_api_keys",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)
bus_messages = sa.Table(
    "antiphon_letters",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("replica", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sqlite_autoincrement=True,
)
pending_webhooks = sa.Table(
    "antiphon_notices",
    metadata,
    sa.Column("subject_id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
)


async def migrate(database: Database) -> None:
    await database.migrate(*MIGRATIONS)
