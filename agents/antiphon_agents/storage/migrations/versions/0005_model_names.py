"""Names such as KX-417 are indexed whole, as well as by their parts."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0005"
down_revision = "0004"

cards = sa.table(
    "antiphon_cards", sa.column("id"), sa.column("words"), sa.column("content", sa.JSON)
)


def upgrade(op: Operations) -> None:
    from antiphon_agents.knowledge.terms import codes

    connection = op.get_bind()
    for card in connection.execute(cards.select()).all():
        content = card.content  # an entry's question, or a passage
        parts = (
            [content[k] for k in ("source", "place", "text")]
            if isinstance(content, dict)
            else [content]
        )
        if found := codes("\n".join(parts)):
            words = " ".join([card.words, *found])
            connection.execute(cards.update().filter_by(id=card.id).values(words=words))
    if connection.dialect.name == "sqlite":
        op.execute("INSERT INTO antiphon_words(antiphon_words) VALUES ('rebuild')")
