"""Consultations, and the work that each has finished."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations) -> None:
    op.create_table(
        "antiphon_consultations",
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
    )
    op.create_table(
        "antiphon_consultation_journal",
        sa.Column("consultation_id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
