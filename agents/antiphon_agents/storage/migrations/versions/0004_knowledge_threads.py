"""What callers asked and said of entries belongs to their threads."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0004"
down_revision = "0003"

CASCADES = {
    "antiphon_thread_deleted": (
        "antiphon_threads",
        "DELETE FROM antiphon_knowledge WHERE thread_id = old.id;"
        " DELETE FROM antiphon_knowledge_objections WHERE thread_id = old.id;",
    ),
    "antiphon_entry_deleted": (
        "antiphon_knowledge",
        "DELETE FROM antiphon_knowledge_citations WHERE entry_id = old.id;"
        " DELETE FROM antiphon_knowledge_votes WHERE entry_id = old.id;"
        " DELETE FROM antiphon_knowledge_objections WHERE entry_id = old.id;",
    ),
}
"""Triggers, since SQLite enforces foreign keys only on connections that ask it to."""
TRIGGER = {
    "sqlite": ["CREATE TRIGGER {name} AFTER DELETE ON {table} BEGIN {body} END"],
    "postgresql": [
        "CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN {body} RETURN NULL; END $$",
        "CREATE TRIGGER {name} AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()",
    ],
}


def upgrade(op: Operations) -> None:
    key = sa.Column("question_key", sa.Text, nullable=False, server_default="", index=True)
    op.add_column("antiphon_knowledge", key)
    op.add_column("antiphon_knowledge", sa.Column("thread_id", sa.Text, index=True))
    op.create_index(
        "ix_antiphon_knowledge_citations_entry_id", "antiphon_knowledge_citations", ["entry_id"]
    )
    op.create_table(
        "antiphon_knowledge_objections",
        sa.Column("entry_id", sa.Text, primary_key=True),
        sa.Column("caller", sa.Text, primary_key=True),
        sa.Column("thread_id", sa.Text, index=True),
        sa.Column("is_reviewed", sa.Boolean, nullable=False),
    )
    connection = op.get_bind()
    for name, (table, body) in CASCADES.items():
        for statement in TRIGGER[connection.dialect.name]:
            op.execute(statement.format(name=name, table=table, body=body))
    if connection.scalar(sa.text("SELECT count(*) FROM antiphon_knowledge")):
        _link_entries(connection)
        _link_votes(connection)


def _link_entries(connection: sa.Connection) -> None:
    """One whose asker is unknown stays active only if its answer is a source's own words."""
    from antiphon_agents.knowledge.questions import key_of

    entries, cards = _table(connection, "knowledge"), _table(connection, "cards")
    askers = dict(_askers_by_entry(connection))
    asked = dict(_askers_by_question(connection))
    for entry in connection.execute(entries.select()).all():
        if entry.id in askers:
            thread_id, is_safe = askers[entry.id], not askers[entry.id]
        else:
            since, thread_id = asked.get(entry.question, (0, None))
            thread_id = thread_id if since <= entry.created_at else None
            quoted = " ".join(word for each in entry.evidence for word in each["text"].split())
            is_safe = not thread_id and entry.answer in quoted and entry.spoken in quoted
        status = "pending" if entry.status == "active" and not is_safe else entry.status
        linked = {"question_key": key_of(entry.question), "thread_id": thread_id, "status": status}
        connection.execute(entries.update().filter_by(id=entry.id).values(linked))
        if thread_id:
            own = {"shelf": f"knowledge:{entry.agent}", "owner": entry.id}
            connection.execute(cards.delete().filter_by(**own))
    if connection.dialect.name == "sqlite":  # whose index keeps deleted words until it is merged
        connection.execute(sa.text("INSERT INTO antiphon_words(antiphon_words) VALUES ('rebuild')"))


def _askers_by_entry(connection: sa.Connection) -> Iterator[tuple[str, str | None]]:
    """The thread of the gateway's consultation that led to each entry. The earliest comes last."""
    if sa.inspect(connection).has_table("antiphon_consultations"):
        rows, entries = _table(connection, "consultations"), _table(connection, "knowledge")
        query = sa.select(rows.c.entry_id, rows.c.thread_id).order_by(rows.c.created_at.desc())
        query = query.join(entries, entries.c.id == rows.c.entry_id)
        yield from connection.execute(query.where(rows.c.created_at <= entries.c.created_at))


def _askers_by_question(connection: sa.Connection) -> Iterator[tuple[str, tuple[float, str]]]:
    """In text, only the tool's call in the thread shows who asked. The earliest comes last."""
    messages = _table(connection, "messages")
    body = sa.cast(messages.c.body, sa.Text)
    calling = messages.select().where(body.contains('"consult"') | body.contains('"research"'))
    for row in sorted(connection.execute(calling), key=lambda row: -row.body["created_at"]):
        for part in row.body["content"]:
            if part["type"] == "tool_call" and (question := _question_in(part["arguments"])):
                yield question, (row.body["created_at"], row.thread_id)


def _question_in(arguments: str) -> Any:
    try:
        return json.loads(arguments)["question"].strip()
    except (ValueError, LookupError, TypeError, AttributeError):  # as a model wrote them
        return None


def _link_votes(connection: sa.Connection) -> None:
    """Callers' votes against become objections, and those in favour go."""
    from antiphon_agents.knowledge.feedback import digest_of
    from antiphon_agents.knowledge.records import OPERATOR

    threads, votes = _table(connection, "threads"), _table(connection, "knowledge_votes")
    objections = _table(connection, "knowledge_objections")
    thread_ids = {
        digest_of(f"caller {caller}"): row.id
        for row in connection.execute(threads.select().order_by(threads.c.updated_at))
        for caller in {row.id, _voter_of(row.id, row.state)} - {OPERATOR}
    }
    for vote in connection.execute(votes.select()).all():
        if thread_id := thread_ids.get(vote.voter):
            connection.execute(votes.delete().filter_by(entry_id=vote.entry_id, voter=vote.voter))
            row = {"entry_id": vote.entry_id, "caller": vote.voter, "thread_id": thread_id}
            if vote.weight < 0:
                connection.execute(objections.insert().values(**row, is_reviewed=False))


def _table(connection: sa.Connection, name: str) -> sa.Table:
    return sa.Table(f"antiphon_{name}", sa.MetaData(), autoload_with=connection)


def _voter_of(thread_id: str, state: dict[str, Any]) -> str:
    """As the votes were stored."""
    return str(state.get("caller_id") or state.get("caller_number") or thread_id)
