"""Documents, knowledge, and the index of both."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"

FULL_TEXT = {
    "sqlite": [
        "CREATE VIRTUAL TABLE antiphon_words"
        " USING fts5(words, content=antiphon_cards, content_rowid=id)",
        "CREATE TRIGGER antiphon_card_added AFTER INSERT ON antiphon_cards BEGIN"
        " INSERT INTO antiphon_words(rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER antiphon_card_removed AFTER DELETE ON antiphon_cards BEGIN"
        " INSERT INTO antiphon_words(antiphon_words, rowid, words)"
        " VALUES ('delete', old.id, old.words); END",
    ],
    "postgresql": [
        "CREATE INDEX antiphon_words ON antiphon_cards USING gin (to_tsvector('simple', words))"
    ],
}


def upgrade(op: Operations) -> None:
    op.create_table(
        "antiphon_shelves",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_table(
        "antiphon_cards",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("shelf", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
        sqlite_autoincrement=True,  # processes keep vectors by id, so none may come back
    )
    op.create_index("antiphon_cards_by_owner", "antiphon_cards", ["shelf", "owner"])
    op.create_index("antiphon_cards_by_revision", "antiphon_cards", ["shelf", "revision"])
    for statement in FULL_TEXT[op.get_bind().dialect.name]:
        op.execute(statement)
    op.create_table(
        "antiphon_documents",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("location", sa.Text, primary_key=True),
        sa.Column("root", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("is_configured", sa.Boolean, nullable=False),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("passages", sa.Integer, nullable=False),
    )
    op.create_table(
        "antiphon_knowledge",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("question", sa.JSON, nullable=False),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("mistake", sa.JSON, nullable=False),
        sa.Column("answer", sa.JSON, nullable=False),
        sa.Column("spoken", sa.JSON, nullable=False),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("first_confidence", sa.Double, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, index=True),
        sa.Column("retired_because", sa.Text),
        sa.Column("uses", sa.Integer, nullable=False),
        sa.Column("last_used_at", sa.Double),
    )
    op.create_index("antiphon_knowledge_in_order", "antiphon_knowledge", ["agent", "created_at"])
    op.create_table(
        "antiphon_knowledge_citations",
        sa.Column("location", sa.Text, primary_key=True),
        sa.Column("entry_id", sa.Text, primary_key=True),
    )
    op.create_table(
        "antiphon_knowledge_votes",
        sa.Column("entry_id", sa.Text, primary_key=True),
        sa.Column("voter", sa.Text, primary_key=True),
        sa.Column("weight", sa.Double, nullable=False),
    )
