"""Finding the threads that have been left alone for long."""

from alembic.operations import Operations

revision = "0003"
down_revision = "0002"


def upgrade(op: Operations) -> None:
    op.create_index("ix_antiphon_threads_updated_at", "antiphon_threads", ["updated_at"])
