"""Calls, their recordings, and the processes that hold them."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations) -> None:
    op.create_table(
        "antiphon_replicas",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "antiphon_calls",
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
    )
    op.create_table(
        "antiphon_recordings",
        sa.Column("call_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
