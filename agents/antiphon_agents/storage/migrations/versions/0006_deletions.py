"""When threads were deleted, so that a dead process's spool cannot bring one back."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0006"
down_revision = "0005"


def upgrade(op: Operations) -> None:
    op.create_table(
        "antiphon_deletions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("deleted_at", sa.Double, nullable=False, index=True),
    )
