"""Tables of documents and knowledge. Users' text is JSON, since PostgreSQL's cannot hold NUL.

Triggers delete a thread's entries and objections in the transaction that deletes the thread, and
an entry's citations, votes and objections with the entry.
"""

import sqlalchemy as sa

metadata = sa.MetaData()
shelves = sa.Table(
    "antiphon_shelves",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("revision", sa.Integer, nullable=False),
)
cards = sa.Table(
    "antiphon_cards",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("shelf", sa.Text, nullable=False),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("words", sa.Text, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),
    sa.Index("antiphon_cards_by_owner", "shelf", "owner"),
    sa.Index("antiphon_cards_by_revision", "shelf", "revision"),
)
documents = sa.Table(
    "antiphon_documents",
    metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("location", sa.Text, primary_key=True),
    sa.Column("root", sa.Text, nullable=False),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("is_configured", sa.Boolean, nullable=False),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("passages", sa.Integer, nullable=False),
)
entries = sa.Table(
    "antiphon_knowledge",
    metadata,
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
    sa.Column("question_key", sa.Text, nullable=False, server_default="", index=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Index("antiphon_knowledge_in_order", "agent", "created_at"),
)
citations = sa.Table(
    "antiphon_knowledge_citations",
    metadata,
    sa.Column("location", sa.Text, primary_key=True),
    sa.Column("entry_id", sa.Text, primary_key=True, index=True),
)
votes = sa.Table(
    "antiphon_knowledge_votes",
    metadata,
    sa.Column("entry_id", sa.Text, primary_key=True),
    sa.Column("voter", sa.Text, primary_key=True),
    sa.Column("weight", sa.Double, nullable=False),
)
objections = sa.Table(
    "antiphon_knowledge_objections",
    metadata,
    sa.Column("entry_id", sa.Text, primary_key=True),
    sa.Column("caller", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("is_reviewed", sa.Boolean, nullable=False),
)
