"""The gateway's tables. Users' text is kept as JSON, since PostgreSQL's text cannot hold NUL."""

from pathlib import Path

import sqlalchemy as sa

from antiphon_agents.storage.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = sa.MetaData()
client_secrets = sa.Table(
    "antiphon_client_secrets",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("grant", sa.JSON, nullable=False),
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


async def migrate(database: Database) -> None:
    await database.migrate(MIGRATIONS, "antiphon_gateway_version")
