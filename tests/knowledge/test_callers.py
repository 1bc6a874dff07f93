"""Callers are kept apart, and what they said goes with their thread."""

import json
from pathlib import Path

import pytest
import sqlalchemy as sa

from antiphon_agents import Agent, Member, Message, ModelError, Research, StorageError, Thread
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.telling import PHRASES
from antiphon_agents.knowledge.entries import Entries
from antiphon_agents.knowledge.export import export
from antiphon_agents.knowledge.feedback import digest_of
from antiphon_agents.knowledge.questions import key_of
from antiphon_agents.runtime import Runtime
from antiphon_agents.storage.sql import threads
from antiphon_gateway.consultations import worker
from antiphon_gateway.tables import bus_messages, consultations
from tests.production.test_erasing import everything_stored
from tests.support.fake_model import FakeModel
from tests.support.panel import member, panel
from tests.support.scholar import (
    FACT,
    GUESS,
    PUZZLE,
    QUESTION,
    Listed,
    panel_agent,
    saying,
    scholar,
    shop,
    verdict,
    write_documents,
)
from tests.support.servers import open_gateway, until

pytestmark = pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")

MARK = "quokka"
MARKED = f"How long is the warranty on the Zephyr kettle of the {MARK}?"
TOLD = f"{FACT} That is from kettles."
NUMBER = "+15550142"


def parrot():
    """It repeats the caller's word wherever a model that has seen it writes anything."""

    def echoing(text):
        return lambda request: text if MARK in str(request.messages) else text.replace(MARK, "shop")

    return scholar(
        plan=echoing(json.dumps({"angles": [], "libraries": [], "topic": MARK})),
        synthesize=echoing(saying(f"The Zephyr kettle of the {MARK} has a warranty of 31 months.")),
        alone=echoing(f"For the {MARK} it is 12 months."),
        judge=echoing(verdict(topic=MARK)),
    )


async def ask_in(thread_id, agent, question, kind="research", **options):
    """The id of the entry."""
    (thread := await agent.thread(thread_id)).add(Message.of("user", question))
    return (await Inquiry(agent, kind, question, thread=thread, **options).answer())[1]


async def recalled(agent, question, thread_id="another"):
    return await Inquiry(agent, "research", question, thread=Thread(thread_id)).recall()


async def exported(base, agent):
    forms = "jsonl", "markdown", "training"
    return "".join([part for f in forms async for part in export(base.entries, f, agent, None)])


@pytest.mark.parametrize(
    "question",
    ["Should Jane Roe at Initech be fired for her relapse?", "Is 4821 a safe PIN for my card?"],
)
async def test_what_a_panel_tells_a_caller_is_shared_only_once_approved(base, question):
    entry_id = await ask_in("t", agent := panel_agent(), question, "symposium")
    entry = await base.entries.find(entry_id)
    assert (entry.status, entry.thread_id, entry.question) == ("pending", "t", question)
    assert not await recalled(agent, question) and not await exported(base, "wise")
    assert await base.entries.search("wise", question.split()[1], 5) == [entry]
    await base.entries.approve(entry)
    assert await recalled(agent, question) and question in await exported(base, "wise")


async def test_only_the_documents_own_words_are_shared_at_once(base):
    entry = await base.entries.find(await ask_in("t", agent := shop(parrot()), MARKED))
    assert (entry.status, entry.question, entry.topic) == (
        "active",
        "kettles.md, Kettles > Cover",
        "kettles",
    )
    assert MARK not in f"{entry} {await exported(base, 'shop')}"
    agent.model.requests.clear()
    assert (await agent.run(MARKED, thread="next")).text == TOLD and not agent.model.requests


async def test_what_is_not_from_the_documents_waits_for_approval(base):
    research = Research(sources=[Listed("documents", FACT)])
    for agent in (Agent("a", model=scholar(), research=research), shop(approve_knowledge=True)):
        entry = await base.entries.find(await ask_in("t", agent, QUESTION))
        assert (entry.status, entry.question) == ("pending", QUESTION)


@pytest.mark.parametrize(
    ("question", "status"), [("How long is the kettle warranty?", "pending"), (QUESTION, "active")]
)
async def test_a_passage_that_only_the_conversation_points_to_is_not_shared(base, question, status):
    agent = shop(scholar(research=f"{FACT} [1][2]"))
    Path("docs/more.md").write_text("The Borealis kettle has a warranty of 19 months.")
    entry_id = await ask_in("t", agent, question, background="user: Mine is the Zephyr.")
    assert (await base.entries.find(entry_id)).status == status


async def test_with_the_embedded_model_a_question_has_to_name_its_subject(base, monkeypatch):
    monkeypatch.setattr(Runtime, "is_embedded", lambda *_: True)
    model = FakeModel(
        lambda r: saying(FACT) if r.output_schema else FACT if r.messages[1:] else GUESS
    )
    agent = shop(model)
    for question, status in [("How long is its warranty?", "pending"), (QUESTION, "active")]:
        assert (await base.entries.find(await ask_in("t", agent, question))).status == status


async def test_a_callers_words_are_not_kept_where_no_thread_could_take_them_along(base):
    agent = panel_agent()
    await agent.run(f"Think hard about this. {PUZZLE}")
    assert agent.symposium.organizer.model.requests and not await base.entries.page(9)
    await (agent := shop()).run(f"Research this. {QUESTION}")
    assert (await agent.run(QUESTION)).text == TOLD


async def test_what_a_thread_in_another_store_taught_can_be_deleted_by_its_id(base):
    agent, thread = shop(), Thread("elsewhere")
    for said in (f"Research this. {QUESTION}", "That's wrong."):
        await agent.run(said, thread=thread)
    [entry] = await base.entries.page(9, flagged=True)
    await base.entries.delete_of_threads([thread.id])
    assert not await base.entries.page(9)
    assert not await base.entries.feedback.has_objected(entry.id, thread.id)


async def test_a_callers_research_neither_moves_nor_replaces_the_operators_entry(base):
    agent = Agent("shop", model=scholar(), research=Research(sources=[Listed("documents", FACT)]))
    entry = await base.entries.find((await Inquiry(agent, "research", QUESTION).answer())[1])
    agent = Agent("shop", model=scholar(), documents=write_documents(FACT.replace("31", "18")))
    rival = await base.entries.find(await ask_in("t", agent, QUESTION, fresh=True))
    assert rival.status == "pending" and await base.entries.find(entry.id) == entry


async def test_the_operator_can_ask_for_an_entry_that_belongs_to_no_thread(base):
    callers = await ask_in("t", agent := shop(), QUESTION)
    _, own = await Inquiry(agent, "research", QUESTION, fresh=True).answer()
    assert own != callers and (await recalled(agent, QUESTION)).entry_id == own
    assert (await base.entries.find(own)).thread_id is None


@pytest.mark.usefixtures("on_each_database")
async def test_an_objection_affects_that_caller_and_flags_the_entry(base):
    async def hears_it(thread_id, number, then=None):
        (thread := await agent.thread(thread_id)).state["caller_number"] = number
        heard = (await agent.run(QUESTION, thread=thread)).text == TOLD
        if then:
            assert (await agent.run(then, thread=thread)).text == PHRASES["rated"]
        return heard

    _, entry_id = await Inquiry(agent := shop(), "research", QUESTION).answer()
    confidence = (await base.entries.find(entry_id)).confidence
    for number in ("1", "2", "3", "operator"):
        assert await hears_it(f"first {number}", number, "No, that's wrong.")
    assert await hears_it("praise", "4", "That's right.")
    [entry] = await base.entries.page(9, flagged=True)
    assert (entry.status, entry.confidence, entry.objections) == ("active", confidence, 4)
    await base.entries.rate(entry_id, "correct")
    assert not await base.entries.page(9, flagged=True)
    assert not await hears_it("second", "1") and await hears_it("new", "5")


@pytest.mark.parametrize("withheld", ["anonymous", "Restricted", "+266696687", "0000000000"])
async def test_callers_who_withhold_their_numbers_are_not_one_caller(base, withheld):
    await Inquiry(agent := shop(), "research", QUESTION).answer()
    first, second = await agent.thread("first"), await agent.thread("second")
    first.state["caller_number"] = second.state["caller_number"] = withheld
    assert (await agent.run(QUESTION, thread=first)).text == TOLD
    assert (await agent.run("No, that's wrong.", thread=first)).text == PHRASES["rated"]
    assert (await agent.run(QUESTION, thread=second)).text == TOLD
    assert (await agent.run(QUESTION, thread=first)).text != TOLD


async def test_the_operators_verdict_can_retire_an_entry(base):
    _, entry_id = await Inquiry(agent := shop(), "research", QUESTION).answer()
    await base.entries.vote(entry_id, "research", "contradicted")
    assert await recalled(agent, QUESTION)
    await base.entries.rate(entry_id, "incorrect")
    assert not await recalled(agent, QUESTION)


@pytest.mark.usefixtures("on_each_database")
async def test_nothing_that_a_caller_said_outlives_their_thread():
    async def entries():
        return (await client.get("/api/v1/knowledge"))["data"]

    async def has_learned(count):
        return len([each for each in await entries() if each["sessionId"]]) == count

    async def post(route, **body):
        return (await client.request("POST", f"/api/v1/{route}", json=body)).raise_for_status()

    async def traces():
        stored = await everything_stored(client)
        return {each for each in marks for rows in stored.values() if each in rows}

    agent = shop(parrot(), symposium=panel_agent().symposium)
    marks = {MARK, NUMBER, digest_of(f"caller {NUMBER}"), key_of(MARKED)}
    async with open_gateway(agent) as client:
        await post("consultations", kind="research", question=QUESTION)
        await until(entries)
        [operators] = await entries()
        secret = await client.mint(antiphon={"thread_id": "t", "state": {"caller_id": NUMBER}})
        async with client.call(secret) as caller:
            for said in (f"Research this. {MARKED}", f"Think hard about this. Is a {MARK} safe?"):
                await caller.write(said, output_modalities=["text"])
                await caller.reply()
                await caller.reply()
            await until(lambda: has_learned(2))
            for said in (QUESTION, "That's wrong."):
                await caller.write(said, output_modalities=["text"])
                await caller.reply()
        await until(lambda: not client.gateway.capacity.in_use)
        await client.gateway.call_registry.until_logged()
        pending, quoted, _ = await entries()
        await post(f"knowledge/{pending['id']}/approve")
        await post(f"knowledge/{quoted['id']}/feedback", verdict="partial", caller=NUMBER)
        database = client.gateway.store.database
        async with database.transaction() as connection:
            asked = await connection.scalar(sa.select(consultations.c.id).filter_by(thread_id="t"))
            unread = {"replica": client.gateway.replicas.id + " (dead)", "body": f"{asked} {MARK}"}
            await connection.execute(
                bus_messages.insert().values(**unread, kind="consultation.update")
            )
            await connection.execute(sa.text("DELETE FROM antiphon_client_secrets"))
        assert await traces() == marks
        assert (await client.request("DELETE", "/api/v1/threads/t")).is_success
        assert await traces() == set()
        assert [(e["id"], e["flagged"]) for e in await entries()] == [(operators["id"], False)]
    files = b"".join(file.read_bytes() for file in Path().glob(".antiphon/antiphon.db*"))
    assert not [each for each in marks if each.encode() in files]


async def test_an_entry_expires_with_its_thread_though_its_consultation_went_first():
    async def entries():
        return (await client.get("/api/v1/knowledge"))["data"]

    async with open_gateway(shop()) as client:
        asked = {"question": QUESTION, "sessionId": "t"}
        await client.request("POST", "/api/v1/consultations", json=asked)
        await until(entries)
        for ageing, left in [
            (consultations.update().values(created_at=0), 1),
            (threads.update().values(updated_at=0), 0),
        ]:
            await client.gateway.runtime.threads.until_saved()
            async with client.gateway.store.database.transaction() as connection:
                await connection.execute(ageing)
            await client.gateway.eraser.erase_older_than(30)
            assert len(await entries()) == left


async def test_a_thread_that_is_deleted_during_its_lesson_leaves_none(base, monkeypatch):
    add = Entries.add

    async def delete_first(entries, entry):
        async with entries._database.transaction() as connection:
            await connection.execute(threads.delete())
        return await add(entries, entry)

    monkeypatch.setattr(Entries, "add", delete_first)
    (thread := await (agent := panel_agent()).thread("t")).state["stored"] = True
    assert (await Inquiry(agent, "symposium", PUZZLE, thread=thread).answer())[1] is None
    assert not await base.entries.page(9)


async def test_a_lesson_waits_for_a_database_that_is_away(monkeypatch):
    add, failures = Entries.add, [StorageError("It is away.")]

    async def fail_once(*arguments):
        if failures:
            raise failures.pop()
        return await add(*arguments)

    async def entries():
        return (await client.get("/api/v1/knowledge"))["data"]

    monkeypatch.setattr(Entries, "add", fail_once)
    monkeypatch.setattr(worker, "RETRY_SECONDS", 0)
    async with open_gateway(shop()) as client:
        await client.request("POST", "/api/v1/consultations", json={"question": QUESTION})
        await until(entries)
    assert not failures


async def test_no_system_message_of_a_consultation_has_the_callers_words(base):
    agent = shop(parrot(), symposium=panel_agent().symposium)
    thread = await agent.thread("t")
    for said in (
        f"I keep a {MARK}.",
        f"Research this. {MARKED}",
        f"Ask the panel. Is a {MARK} safe?",
    ):
        await agent.run(said, thread=thread)
    members = *agent.symposium.members, agent.symposium.organizer
    requests = [r for model in (agent.model, *(m.model for m in members)) for r in model.requests]
    messages = [*thread.messages, *(message for each in requests for message in each.messages)]
    assert len(await base.entries.page(9)) == 2
    assert not [each for each in messages if each.role == "system" and MARK in each.text]


@pytest.mark.parametrize("failing", [1, 2], ids=["partial", "failed"])
async def test_a_models_error_reaches_neither_the_caller_nor_their_thread(base, failing, caplog):
    broken = [
        Member(f"m{n}", model=FakeModel(ModelError("acme:x is down."))) for n in range(failing)
    ]
    members = [*broken, member("ash", seconds=0)][:2]
    agent = Agent("a", model=FakeModel(), symposium=panel(*members, quorum=2))
    reply = await agent.run(f"Think hard about this. {PUZZLE}")
    [result] = [each.tool_result for each in reply.thread.messages if each.tool_result]
    assert ("partial" if failing == 1 else "failed") in result.output
    assert "acme" not in str(reply.thread.messages) and "acme" in caplog.text
