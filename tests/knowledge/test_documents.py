"""Indexing documents, and searching them."""

import threading
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from antiphon_agents import Agent, ConfigError, Thread, ToolContext
from antiphon_agents.knowledge import documents as document_store
from antiphon_agents.knowledge.files import root_of
from antiphon_agents.knowledge.formats import LONGEST_PASSAGE, read_passages
from antiphon_agents.runtime import Runtime
from antiphon_gateway.consultations import service
from tests.support.fake_model import FakeModel, calls
from tests.support.files import pdf, word
from tests.support.scholar import FACT, QUESTION, shop, write_documents
from tests.support.servers import open_gateway, serving, until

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


@pytest.mark.parametrize(
    ("text", "encoding", "head"),
    [
        ("Café €5. Sië Dütü-Giçtînâ", "utf-8", ""),
        ("Café €5. Sië Dütü-Giçtînâ", "cp1252", ""),
        ("Чай стоит 5 рублей.", "cp1251", "<meta charset=windows-1251>"),
        ("Use 1½ cups for 10⁵ grains.", "utf-8", ""),
    ],
)
def test_a_page_keeps_its_characters(text, encoding, head):
    assert read_passages(f"<html>{head}<p>{text}".encode(encoding), "a.html") == [("", text)]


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
        "prices.csv": b"tea,4",
        "README": b"Read me.",
    }
    Path("docs/node_modules").mkdir()
    Path("docs/linked").symlink_to(Path.cwd(), target_is_directory=True)
    Path("docs/dangling.md").symlink_to("nowhere")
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
        ".env.md": "hidden",
        "~$lock.docx": "lock",
        "prices.csv": "add it by name",
        "README": "add it by name",
        "node_modules": "program's own",
        "linked": "link to a folder",
        "dangling.md": "not a regular file",
    }
    assert len(first) == 3 + len(causes) and all(
        cause in first[name] for name, cause in causes.items()
    )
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
    assert await update(base, "docs/prices.csv") == {"prices.csv": "added"}
    assert "prices.csv" not in await update(base)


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


async def search(agent, query, thread=None):
    return await agent.toolbox["search_documents"](ToolContext(thread or Thread(), agent), query)


async def test_the_log_names_what_an_agents_folder_holds_besides_documents_once(base, caplog):
    agent = shop()
    Path("docs/prices.csv").write_text("tea,4")
    for number in range(2):
        Path(f"docs/{number}.md").write_text("More.")
        await base.library.follow(agent.name, agent.documents)
    assert caplog.text.count("prices.csv") == 1


async def test_a_search_does_not_wait_for_the_check_of_all_files(base, monkeypatch):
    agent, thread, may_scan, scan = shop(), Thread(), threading.Event(), document_store._scan
    await base.library.follow(agent.name, agent.documents)
    monkeypatch.setattr(document_store, "_scan", lambda root: may_scan.wait(30) and scan(root))
    Path("docs/teapots.md").write_text("The Osprey teapot is blue.")
    assert FACT in await search(agent, QUESTION, thread)
    may_scan.set()
    await thread.settle()
    assert "is blue" in await search(agent, "Osprey teapot", thread)
    await thread.settle()


async def test_a_search_never_gives_what_a_file_no_longer_says(base, monkeypatch):
    monkeypatch.setattr(document_store, "FRESH_SECONDS", 3600)
    await base.library.follow("shop", shop().documents)
    write_documents(FACT.replace("31", "118"))
    assert "118 months" in (await base.library.search("shop", QUESTION, 1))[0].text
    Path("docs/kettles.md").unlink()
    assert not await base.library.search("shop", QUESTION, 1)


async def test_a_gateway_takes_in_new_files_by_itself(monkeypatch):
    async def has_three():
        return len((await client.get("/api/v1/knowledge/documents"))["data"]) == 3

    monkeypatch.setattr(service, "DOCUMENT_CHECK_SECONDS", 0.05)
    async with open_gateway(shop(research=False)) as client:
        await client.gateway.ready()
        Path("docs/teapots.md").write_text("The Osprey teapot is blue.")
        await until(has_three)


@pytest.mark.usefixtures("on_each_database")
async def test_the_one_passage_that_has_a_name_comes_first(base):
    """The others are closer in meaning, and share more words with the question."""
    names = {"KX-417": "kx417", "A15": "a 15", "Quillon": "quillon", "200X": "200x"}
    others = [f"{letters}{number}" for letters in ("KX-", "S", "RT") for number in range(10, 20)]
    sections = [f"# {name}\nHow long is the warranty on this kettle? A year." for name in others]
    sections += [f"# Range\nWe cover the {name} for 31 months." for name in names]
    Path("models.md").write_text("\n".join([*sections, "# RT-417\nThe kettle's warranty is long."]))
    await update(base, "models.md")
    for name, heard in names.items():
        for asked in (name, heard):
            question = f"How long is the warranty on the {asked} kettle?"
            assert name in (await base.library.search("shop", question, 3))[0].text, asked
