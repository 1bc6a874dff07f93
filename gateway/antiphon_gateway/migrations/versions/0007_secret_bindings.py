"""A secret's thread and key, with which it ends, and the credential that opened a call."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0007"
down_revision = "0006"

TABLE = "antiphon_client_secrets"


def upgrade(op: Operations) -> None:
    op.add_column("antiphon_calls", sa.Column("credential", sa.Text))
    op.add_column(TABLE, sa.Column("thread_id", sa.Text))
    op.add_column(TABLE, sa.Column("key_check", sa.Text))
    op.create_index(f"ix_{TABLE}_thread_id", TABLE, ["thread_id"])
    columns = (
        sa.Column("digest", sa.Text),
        sa.Column("grant", sa.JSON),
        sa.Column("thread_id", sa.Text),
    )
    secrets, connection = sa.table(TABLE, *columns), op.get_bind()
    for row in connection.execute(secrets.select()).all():
        if thread_id := row.grant.get("thread_id"):
            its_row = secrets.update().where(secrets.c.digest == row.digest)
            connection.execute(its_row.values(thread_id=thread_id))
