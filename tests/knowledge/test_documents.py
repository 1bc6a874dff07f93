"""Indexing documents, and searching them."""

from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from antiphon_agents import Agent, ConfigError
from antiphon_agents.knowledge.files import root_of
from antiphon_agents.knowledge.formats import LONGEST_PASSAGE, read_passages
from antiphon_agents.runtime import Runtime
from tests.support.fake_model import FakeModel, calls
from tests.support.files import pdf, word
from tests.support.scholar import FACT, QUESTION, shop, write_documents
from tests.support.servers import serving

MARKDOWN = "# Café\n\nIt costs €5.\n\n## Hours\n\n```\n# no heading\n```\n"
PAGE = "<html><nav>Menu</nav><script>x()</script><h1>Café</h1><p>It\n costs <b>€5</b>.</p></html>"


async def update(base, root="docs", agent="shop"):
    changes = [change async for change in base.library.update(agent, root_of(root))]
    return {Path(change.location).name: change.reason or change.outcome for change in changes}


async def best(base, query, agent="shop"):
    return next((each.label for each in await base.library.search(agent, query, 3)), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_reads_alike_however_it_was_saved(encoding, newline):
    passages = read_passages(MARKDOWN.replace("\n", newline).encode(encoding), "a.md")
    assert passages == [("Café", "It costs €5."), ("Café > Hours", "```\n# no heading\n```")]


def test_each_format_gives_its_text_and_its_places():
    assert read_passages(PAGE.encode(), "https://shop.test/") == [("Café", "It costs €5.")]
    assert read_passages(pdf("One.", "Two."), "wrong.txt") == [
        ("page 1", "One."),
        ("page 2", "Two."),
    ]
    assert read_passages(word("Fees", "See below.", "Post", "€5"), "a.docx") == [
        ("Fees", "See below.\nPost | €5")
    ]
    long = read_passages(("A sentence of some words. " * 200 + "x" * 2000).encode(), "a.txt")
    assert all(len(text) <= LONGEST_PASSAGE + 1 for _, text in long)
    assert " ".join(text for _, text in long).count("sentence") == 200


@pytest.mark.usefixtures("on_each_database")
async def test_a_folder_is_kept_up_and_what_is_unreadable_is_named_and_skipped(base):
    write_documents()
    files = {
        "fees.PDF": pdf("Cover.", "Returns cost QX7781 credits."),
        "broken.pdf": pdf("Gone.")[:200],
        "scan.pdf": pdf(""),
        "empty.md": b"",
        "old.doc": b"\xd0\xcf\x11\xe0 and more",
        "photo.txt": b"\x89PNG\0\0",
        ".env.md": b"A secret.",
        "~$lock.docx": b"",
    }
    for name, data in files.items():
        Path("docs", name).write_bytes(data)
    first = await update(base)
    assert [name for name, outcome in first.items() if outcome == "added"] == [
        "fees.PDF",
        "kettles.md",
        "opening.txt",
    ]
    causes = {
        "broken.pdf": "damaged",
        "scan.pdf": "scan",
        "empty.md": "no text",
        "old.doc": ".docx",
        "photo.txt": "not text",
    }
    assert len(first) == 8 and all(cause in first[name] for name, cause in causes.items())
    assert await best(base, "QX7781") == "fees.PDF, page 2"
    assert await best(base, "When can I come by on a Tuesday morning? opens") == "opening.txt"
    assert (
        await best(base, 'how long is my boiling appliance guaranteed" OR * NEAR( \0')
        == "kettles.md, Kettles > Cover"
    )
    assert await best(base, QUESTION, agent="other") is None

    Path("docs/fees.PDF").write_bytes(b"%PDF cut off")
    Path("docs/opening.txt").unlink()
    Path("docs/kettles.md").write_text("Kettles are sold out.")
    second = await update(base)
    assert (second["kettles.md"], second["opening.txt"]) == ("updated", "removed")
    assert "damaged" in second["fees.PDF"] and await best(base, "QX7781") == "fees.PDF, page 2"
    texts = [each.text for each in await base.library.search("shop", QUESTION, 5)]
    assert texts == ["Kettles are sold out."]
    Path("docs/kettles.md").touch()
    assert (await update(base))["kettles.md"] == "unchanged"


@pytest.mark.usefixtures("on_each_database")
async def test_one_process_sees_what_another_adds_and_removes(base):
    other = await Runtime.from_environment().knowledge()
    assert await best(other, QUESTION) is None
    await update(base, write_documents())
    assert await best(other, QUESTION) == "kettles.md, Kettles > Cover"
    assert len(await base.library.remove("shop", root_of("docs"))) == 2
    assert await best(other, QUESTION) is None


async def test_a_url(base):
    app, visits = FastAPI(), iter(range(9))
    app.get("/price")(lambda: HTMLResponse(f"{PAGE}<!-- visit {next(visits)} -->"))
    async with serving(app) as url:
        assert [await update(base, f"{url}/price") for _ in "12"] == [
            {"price": "added"},
            {"price": "unchanged"},
        ]
        assert "404" in (await update(base, f"{url}/gone"))["gone"]
    assert await best(base, "What does the café cost?") == f"{url}/price, Café"


async def test_an_agent_searches_its_documents_and_is_told_the_source(base):
    model = FakeModel(calls("search_documents", query=QUESTION), "31 months, says kettles.md.")
    await shop(model).run("How long?")
    assert model.shown()[-1][1].startswith(f"Source: kettles.md, Kettles > Cover\n{FACT}")
    assert list(shop(research=False).toolbox) == ["search_documents"]
    with pytest.raises(ConfigError, match="no file or folder nowhere"):
        Agent("lost", documents="nowhere")
