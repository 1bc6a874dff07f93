"""Research as a second kind of consultation."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0004"
down_revision = "0003"


def upgrade(op: Operations) -> None:
    table = "antiphon_consultations"
    op.add_column(table, sa.Column("kind", sa.Text, nullable=False, server_default="symposium"))
    op.add_column(table, sa.Column("depth", sa.Text))
    op.add_column(table, sa.Column("entry_id", sa.Text))
