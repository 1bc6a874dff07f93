"""What is learned, recalled, rated and retired. The embeddings are real."""

import shutil
import time
from pathlib import Path

import pytest

from antiphon_agents import Agent, Member, Passage, Research, Thread, ToolContext, tool
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.knowledge.questions import key_of
from antiphon_agents.knowledge.records import Recalled
from antiphon_agents.knowledge.support import quotation, supports
from benchmarks.recall import count_hits, entry_for
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import member, phase_of
from tests.support.scholar import (
    FACT,
    GUESS,
    PARAPHRASE,
    PUZZLE,
    QUESTION,
    RETYPED,
    Listed,
    jobs,
    panel_agent,
    saying,
    scholar,
    shop,
    verdict,
    write_documents,
)


async def ask(agent, question=QUESTION, kind="research", **options):
    """The result, and its entry's id."""
    return await Inquiry(agent, kind, question, **options).answer()


async def is_recalled(agent, question=RETYPED, **options):
    return isinstance(await Inquiry(agent, "research", question, **options).recall(), Recalled)


@pytest.mark.usefixtures("on_each_database")
async def test_a_fact_from_a_document_is_learned_and_recalled_for_the_same_question_only(base):
    agent = shop()
    _, entry_id = await ask(agent)
    entry = await base.entries.find(entry_id)
    assert (entry.question, entry.topic, entry.mistake, entry.answer) == (
        QUESTION,
        "kettles",
        GUESS,
        FACT,
    )
    assert (entry.basis, entry.status, entry.evidence[0].source) == (
        "sources",
        "active",
        "kettles.md",
    )
    agent.model.requests.clear()
    reply = await agent.run(RETYPED)
    assert reply.text == f"{FACT} That is from kettles." and not agent.model.requests
    assert (await base.entries.find(entry_id)).uses == 1
    assert not await is_recalled(agent, "How long is the warranty on the Zephyr toaster?")
    assert not await is_recalled(agent, PARAPHRASE) and not await is_recalled(shop(name="other"))
    assert [each.id for each in await base.entries.search("shop", "kettle guarantee", 5)] == [
        entry_id
    ]


async def test_no_near_miss_is_recalled(base):
    counts = await count_hits(base, "held_out")
    assert counts["false_hits"] == 0 and counts["repeats"] == counts["pairs"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is the dose for adults?", "What is the dose for children?"),
        ("Does Python 3.11 have tomllib?", "Does Python 3.1 have tomllib?"),
        ("Is C faster than Go?", "Is C++ faster than Go?"),
        ("Is C faster than Go?", "Is Go faster than C?"),
        ("What is 8 - 2?", "What is 8 + 2?"),
        ("Which foods can dogs eat?", "Which foods can't dogs eat?"),
        ("Does Acme own Bolt?", "Is Acme owned by Bolt?"),
        ("What does a Zephyr cost?", "What does a used Zephyr cost?"),
        ("How do I give feedback?", "How do I get feedback?"),
        ("Who is the mayor of Lyon?", "Who was the mayor of Lyon?"),
        ("What does json.load return?", "What does json.loads return?"),
        ("What does git branch -d do?", "What does git branch -D do?"),
        ("How heavy is the Galaxy S24?", "How heavy is the Galaxy S24+?"),
        ("how heavy is the galaxy a15", "how heavy is the galaxy s15"),
        ("are vitamins safe in pregnancy", "is vitamin a safe in pregnancy"),
        ("Can I pay by cash and card?", "Can I pay by cash or card?"),
        ("How many bags can I take?", "Can I take bags?"),
        ("Can I cancel a booking?", "Should I cancel a booking?"),
        ("Is the limit 5 mW?", "Is the limit 5 MW?"),
        ("Is the dose .5 grams?", "Is the dose 5 grams?"),
        ("What is 5!", "What is 5?"),
        ("What is x²?", "What is x2?"),
        ("Can I return the kettle?", "Can I return a kettle again?"),
        ("Wie viel kostet es für Kinder?", "Wie viel kostet es für Erwachsene?"),
    ],
)
def test_a_near_miss_is_another_question(one, other):
    assert key_of(one) != key_of(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Is the 55 inch model in stock?", "is the fifty-five inch model in stock"),
        ("What's the fee, please?", " what is the fee  please. "),
        ("Where is the “Lantern” tea from?!", "WHERE IS THE LANTERN TEA FROM"),
        ("Is it written in C++?", "is it written in c++"),
        ("Was kostet der Cafe\u0301?", "was kostet der café"),
    ],
)
def test_the_same_words_are_one_question_however_they_are_written(one, other):
    assert key_of(one) == key_of(other)


@pytest.mark.parametrize(
    "script",
    [
        {"alone": "I believe it lasts 31 months."},
        {"synthesize": saying("The Zephyr kettle has a warranty of 48 months.")},
        {"synthesize": saying("The Zephyr kettle has no warranty of 31 months.")},
        {"synthesize": saying("It depends on the retailer.")},
        {"judge": verdict(is_general=False)},
        {"judge": verdict(is_supported=False)},
        {"judge": "No idea."},
    ],
)
async def test_what_is_known_unsupported_or_vetoed_is_not_kept(base, script):
    assert (await ask(shop(scholar(**script))))[1] is None and not await base.entries.page(9)


async def test_what_a_panel_comes_to_agree_on_is_kept_as_consensus(base):
    _, entry_id = await ask(agent := panel_agent(), PUZZLE, "symposium")
    entry, sourced = (
        await base.entries.find(entry_id),
        await base.entries.find((await ask(shop()))[1]),
    )
    assert (entry.basis, entry.mistake, entry.topic) == (
        "consensus",
        "The answer of ash.\nAnswer: 10",
        "puzzles",
    )
    assert entry.confidence < sourced.confidence and not entry.evidence
    assert isinstance((await ask(agent, PUZZLE.lower(), "symposium"))[0], Recalled)


async def test_a_panels_answer_is_not_kept_if_it_rests_on_a_tool_or_no_agreement(base):
    @tool
    def price() -> str:
        """Today's price."""
        return "5"

    def looks_up(request):
        is_first = phase_of(request.messages[1].text) == "answer"
        return calls("price") if len(request.messages) == 2 else f"Answer: {10 if is_first else 5}"

    clerk = Member("clerk", agent=Agent("clerk", model=FakeModel(looks_up), tools=[price]))
    for agent in [
        panel_agent(clerk, member("ash", 5, 0)),
        panel_agent(member("ash", 10, 0), member("birch", 5, 0)),
        panel_agent(member("ash", 5, 0), member("birch", 5, 0)),
        panel_agent(learn=False),
    ]:
        assert (await ask(agent, PUZZLE, "symposium"))[1] is None


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize("is_indexed_again", [True, False])
async def test_an_entry_is_retired_when_its_document_changes(base, is_indexed_again):
    _, old = await ask(agent := shop())
    write_documents(FACT.replace("31", "18"))
    if is_indexed_again:
        await base.library.freshen("shop")
    result, new = await ask(agent, RETYPED)
    assert "18 months" in result.spoken and new not in (old, None)
    assert (await base.entries.find(old)).retired_because == "Its source has changed."
    Path("docs/kettles.md").unlink()
    assert not await is_recalled(agent)


async def test_an_entry_waits_for_approval_and_expires(base, monkeypatch):
    _, entry_id = await ask(agent := shop(approve_knowledge=True, knowledge_days=1))
    assert not await is_recalled(agent)
    again, same_id = await ask(agent)
    assert (same_id, again.score.novelty, len(await base.entries.page(9))) == (entry_id, 0, 1)
    await base.entries.approve(await base.entries.find(entry_id))
    assert await is_recalled(agent)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 86_401)
    assert not await is_recalled(agent)
    assert (await base.entries.find(entry_id)).retired_because == "It has expired."


async def test_later_research_confirms_or_contradicts(base):
    source = Listed("documents", FACT)
    agent = Agent("shop", model=scholar(), research=Research(sources=[source]))
    _, entry_id = await ask(agent)
    first = (await base.entries.find(entry_id)).confidence
    source.texts = [f"{FACT} It began in May."]
    agent.model = scholar(synthesize=saying(FACT))
    assert [(await ask(agent, fresh=True))[1] for _ in "12"] == [entry_id] * 2
    assert (await base.entries.find(entry_id)).confidence == pytest.approx(first + 0.1)
    assert "alone" not in jobs(agent.model)
    source.texts, agent.model = [FACT.replace("31", "18")], scholar()
    await ask(agent, fresh=True)
    assert (await base.entries.find(entry_id)).confidence == pytest.approx(first - 0.2)
    assert "18 months" in (await ask(agent))[0].spoken


@pytest.mark.parametrize(
    ("claim", "is_borne_out"),
    [
        ("Its warranty is thirty-one months.", True),
        ("The Zephyr has a warranty of 45 months.", False),
        ("The Borealis has a warranty of 31 months.", False),
        ("You can descale it with vinegar.", False),
    ],
)
def test_a_passage_supports_only_what_it_says(claim, is_borne_out):
    text = "It has a warranty of 31\nmonths. Warm for 45 minutes. Never descale with vinegar."
    assert supports(Passage("kettles.md", text, place="Zephyr"), claim, QUESTION) == is_borne_out


@pytest.mark.parametrize(
    "script",
    [
        {
            "synthesize": saying(
                "According to the docs, the Zephyr kettle is covered for 31 months. Enjoy!"
            )
        },
        {"alone": "It is 31 days."},
    ],
)
async def test_an_answer_in_other_words_or_other_units_is_learned(base, script):
    assert (await ask(shop(scholar(**script))))[1]


@pytest.mark.parametrize(
    ("question", "claim", "quoted"),
    [
        (
            "Where is the Nimbus kettle made?",
            "The Nimbus kettle is made in Peru.",
            "It is made in Peru.",
        ),
        ("When can I return the lid?", "Within 52 days.", "Return the lid within 52 days."),
        ("When can I return the lid?", "Within 38 days.", ""),
    ],
)
def test_a_quotation_is_the_sentence_that_answers(question, claim, quoted):
    text = "The Nimbus kettle folds. It is made in Peru. Return tea within 38 days. "
    passage = Passage("kettles.md", f"{text}Return the lid within 52 days.", place="Nimbus")
    assert quotation(passage, claim, question, closely=True) == quoted


async def test_only_the_part_of_an_answer_that_is_borne_out_is_kept(base):
    more = " It also covers accidental damage and theft, with a full cash refund and no receipt."
    written = f'{{"answer": "{FACT}{more}", "spoken": "{FACT}"}}'
    _, entry_id = await ask(shop(scholar(synthesize=written)))
    assert (await base.entries.find(entry_id)).answer == FACT


async def test_a_request_is_for_the_model_though_an_entry_has_its_words(base):
    agent, question = shop(), "Can I cancel my booking?"
    for said in ("Cancel my booking.", "Can you cancel my booking?", question):
        await base.entries.add(entry_for("shop", said))
        assert (await agent.run(said)).text == ("The answer." if said == question else GUESS)


async def test_what_was_retired_as_wrong_is_not_learned_again(base):
    await base.entries.retire((await ask(agent := shop()))[1])
    assert (await ask(agent))[1] is None and not await is_recalled(agent)


@pytest.mark.parametrize("change", ["deleted", "emptied", "unconfigured"])
async def test_a_document_that_is_gone_answers_no_more(base, change):
    _, entry_id = await ask(agent := shop())
    if change == "deleted":
        shutil.rmtree("docs")
    elif change == "emptied":
        Path("docs/kettles.md").write_text("# Kettles")
    else:
        agent.documents = ()
        await agent.toolbox["search_documents"](ToolContext(Thread(), agent), "kettle")
    assert (await (await base.current_entries("shop")).find(entry_id)).status == "retired"
    assert "31" not in (await ask(agent))[0].final


async def test_nothing_is_learned_from_a_document_that_changed_meanwhile(base):
    result = await (inquiry := Inquiry(shop(), "research", QUESTION)).conduct()
    write_documents("Kettles are sold out.")
    assert await inquiry.learn(result) is None
