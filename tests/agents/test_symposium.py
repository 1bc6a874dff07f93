"""The phases of a symposium, and the limits on them."""

import asyncio

import pytest

from antiphon_agents import (
    Agent,
    ConfigError,
    InputError,
    Member,
    ModelError,
    Symposium,
    Team,
    tool,
)
from antiphon_agents.models.base import Usage
from antiphon_agents.symposium.journal import Journal
from antiphon_agents.symposium.run import SymposiumRun
from antiphon_agents.symposium.stances import are_unanimous, plainly_differ
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import member, panel, report
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

FOREVER = 10**6
NAMES = ["ash", "birch", "cedar"]


def prompts_of(seated):
    return [" ".join(m.text for m in request.messages) for request in seated.model.requests]


async def test_first_answers_are_independent_and_each_phase_sees_what_it_should():
    symposium = panel(member("ash", seconds=1), member("birch", seconds=3), member("cedar", 10, 9))
    await symposium.ainvoke("An earlier question.")
    for seated in symposium.members:
        seated.model.requests.clear()
    result = await symposium.ainvoke({"task": "How much?"})
    for seated in symposium.members:
        answer, review, revise = prompts_of(seated)
        assert [name for name in NAMES if name in answer] == [seated.name]
        assert "How much?" in answer and "earlier" not in answer
        assert all(f"The answer of {name}" in review for name in NAMES)
        assert [name for name in NAMES if f"The answer of {name}" in revise] == [seated.name]
        assert all(f"The review of {name}" in revise for name in NAMES)
    assert all(f"The revise of {name}" in prompts_of(symposium.organizer)[-1] for name in NAMES)
    assert result.timings == pytest.approx(
        {"answer": 9, "review 1": 9, "revise 1": 9, "report": 1, "total": 28}
    )


@pytest.mark.parametrize(("asked", "held"), [(-1, 1), (0, 1), (1, 1), (3, 3)])
async def test_the_result(asked, held):
    result = await panel(revision_rounds=asked).ainvoke("How much?")
    assert result["task"] == "How much?" and "organizer_result" in result
    assert result.initial_writeups["ash"] == "The answer of ash.\nAnswer: 5"
    assert len(result.review_rounds) == held and result.reviews == result.review_rounds[-1]
    assert result.final_writeups["cedar"] == "The revise of cedar.\nAnswer: 10"
    assert result.final.startswith("The answer.\n\nConsensus: The consensus.\n\nDisagreement: ")
    assert result.spoken == "It is five. All checked it."
    assert result.disagreed, "whatever the organizer says, 5 is not 10"
    assert (result.partial, result.usage.tokens) == (False, 15 * (4 + 6 * held))


@pytest.mark.parametrize("phase", ["answer", "review", "revise"])
@pytest.mark.parametrize("trouble", [FOREVER, ModelError("Down."), RuntimeError("Bug."), ""])
async def test_one_bad_member_neither_stalls_nor_fails_the_run(phase, trouble):
    bad = member("cedar", **{phase: trouble})
    result = await panel(member("ash"), member("birch"), bad, grace=5).ainvoke("How much?")
    assert result.timings["total"] == pytest.approx(9 if trouble is FOREVER else 4)
    assert not result.partial and bad.model.open_streams == 0
    assert ("cedar" in result.final_writeups) == (phase != "answer")
    failures = [(p.name, c.member) for p in result.phases for c in p.contributions if c.error]
    assert failures == [(phase, "cedar")]


async def test_below_the_quorum_the_answer_is_partial_and_with_nobody_it_is_an_error():
    down = [Member(name, model=FakeModel(ModelError("Down."))) for name in NAMES]
    result = await panel(member("oak"), *down).ainvoke("How much?")
    assert result.partial and "ash: Down." in result.shortfall
    with pytest.raises(ModelError, match=r"No member of panel answered\. ash: Down\."):
        await panel(*down).ainvoke("How much?")


@pytest.mark.parametrize(
    ("deadline", "writeup", "has_report"),
    [(10.5, "answer", False), (20, "answer", True), (30, "answer", True), (39, "revise", True)],
)
async def test_a_deadline_gives_the_best_answer_so_far(deadline, writeup, has_report):
    members = [member("ash", 7, 10), member("birch", 5, 10), member("cedar", 5, 10)]
    began, symposium = now(), panel(*members, deadline=deadline, revision_rounds=2)
    result = await symposium.ainvoke("How much?")
    assert now() - began <= deadline + 0.001
    assert (result.partial, result.shortfall) == (True, "The deadline came.")
    assert result.final_writeups["ash"].startswith(f"The {writeup}")
    assert bool(result.organizer_result) == has_report
    assert has_report or (result.final, result.spoken) == (result.final_writeups["birch"], "5.")


@pytest.mark.parametrize(("budget", "spent"), [(10, 45), (50, 60), (100, 105)])
async def test_no_call_starts_once_the_token_budget_is_spent(budget, spent):
    result = await panel(token_budget=budget).ainvoke("How much?")
    assert (result.usage.tokens, result.shortfall) == (spent, "The token budget was spent.")


async def test_the_budget_also_stops_a_member_that_keeps_calling_tools():
    async def look():
        return "More."

    model = FakeModel([calls("look"), Usage(85, 0)])
    busy = Member("busy", agent=Agent("busy", tools=[look], model=model))
    result = await panel(member("ash"), busy, token_budget=250).ainvoke("How much?")
    assert len(model.requests) == 3 and result.partial


@pytest.mark.parametrize(
    ("early_finish", "other", "phases"), [(None, 5, 4), (True, "5.0", 2), (True, 6, 4)]
)
async def test_an_early_finish_needs_the_same_answer_from_all(early_finish, other, phases):
    symposium = panel(member("ash"), member("birch", other), early_finish=early_finish)
    result = await symposium.ainvoke("How much?")
    assert (len(result.phases), result.partial) == (phases, False)


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        ("So:\n**Answer:** 1,000", "The answer is 1000.", "same"),
        ("Answer: Yes, it is.", "Answer:\nyes", "same"),
        ("Answer: -5", "Answer: 5", "differ"),
        ("Answer: 0.5 km", "Answer: 5 km", "differ"),
        ("Answer: No.", "Answer: Yes.", "differ"),
        ("Answer: C++", "Answer: C", "unclear"),
        ("Answer: Plan 3 is safe", "Answer: Plan 3 is not safe", "unclear"),
    ],
)
def test_stances(one, other, verdict):
    found = are_unanimous([one, other]), plainly_differ([one, other])
    assert found == (verdict == "same", verdict == "differ")


@pytest.mark.parametrize("agree", [True, False])
async def test_the_organizer_judges_answers_in_other_words(agree):
    members = member("ash", "Take the train"), member("birch", "Go by rail")
    result = await panel(*members, reports=report(members_agree=agree)).ainvoke("How?")
    assert result.disagreed is not agree


async def test_an_organizer_that_fails_leaves_the_majoritys_answer():
    result = await panel(reports="No JSON.").ainvoke("How much?")
    assert (result.final, result.partial) == ("The revise of ash.\nAnswer: 5", True)


def a_team(name="crew", *specialists):
    def lead(request):
        results = [m.tool_result.output for m in request.messages if m.tool_result]
        delegations = [calls(spec.name, subtask="Count.") for spec in request.tools]
        return f"{' '.join(results)}\nAnswer: 5" if results else delegations

    specialists = specialists or [
        Member(each, model=FakeModel(f"{each} counted.", first_token_seconds=2))
        for each in ("elm", "fir")
    ]
    return Team(name, specialists, pi=Member("lead", model=FakeModel(lead)))


async def test_a_team_runs_alone():
    answer = await a_team().ainvoke("How much?")
    assert answer.text == "elm counted. fir counted.\nAnswer: 5"
    assert [use.name for use in answer.tools] == ["ask_elm", "ask_fir"]
    assert (answer.seconds, answer.usage.tokens) == (pytest.approx(2), 60)


async def test_a_nested_team_is_one_member():
    outer = a_team("outer", Member("inner", agent=a_team()))
    result = await panel(member("ash"), Member("crew", agent=outer)).ainvoke("How much?")
    assert list(result.final_writeups) == ["ash", "crew"]
    assert result.initial_writeups["crew"].startswith("elm counted. fir counted.")
    assert result.phases[0].contributions[1].usage.tokens == 6 * 15


async def test_an_applications_agent_keeps_only_the_tools_that_look_things_up():
    async def look():
        return "Seen."

    @tool(side_effects=True)
    async def pay():
        raise AssertionError

    model = FakeModel(calls("pay"), "Answer: 5")
    payer = Agent("payer", tools=[pay])
    clerk = Agent("clerk", "Be exact.", tools=[look, pay, payer], handoffs=[payer], model=model)
    clerk.use_symposium(panel(Member("clerk", agent=clerk)))
    result = await clerk.symposium.ainvoke("Get a second opinion on my rent.")
    assert {spec.name for request in model.requests for spec in request.tools} == {"look"}
    assert model.shown(0)[0][1].startswith("Be exact.") and len(clerk.toolbox) == 8
    assert result.phases[0].contributions[0].tools[0].result == "There is no tool named 'pay'."


async def test_a_run_that_starts_again_repeats_no_finished_call():
    class Kept(Journal):
        entries = {}

        async def read(self, key):
            return self.entries.get(key)

        async def write(self, key, value):
            self.entries[key] = value

    async def ignore(progress):
        pass

    team = a_team()
    symposium = panel(member("ash"), member("birch", seconds=4), Member("crew", agent=team))
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(5.5):
            await SymposiumRun(symposium, "How much?", ignore, Kept(), {}).result()
    result = await SymposiumRun(symposium, "How much?", ignore, Kept(), {}).result()
    asked = [len(each.model.requests) for each in (*symposium.members[:2], team.pi)]
    assert asked == [3, 4, 6], "only what was under way is asked twice"
    assert result.usage.tokens == 15 * (3 + 3 + 12 + 1)


async def test_in_text_an_agent_waits_for_its_panel():
    model = FakeModel(calls("consult", question="How much?"), "Five, they say.")
    reply = await Agent("a", model=model, symposium=panel()).run("A hard one: how much?")
    assert reply.text == "Five, they say." and "cedar concluded: 10" in model.shown()[-1][1]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Symposium("s", []), "at least one member"),
        (lambda: Symposium("s", [Member("a"), Member("a")]), "two members named 'a'"),
        (lambda: Symposium("s", [Member("a")], quorum=2), "at most the 1 members"),
        (lambda: Symposium("s", [Member("a")], deadline=0), "deadline must be above 0"),
        (lambda: Member("a", agent="chatagent"), "Did you mean 'ChatAgent'"),
        (lambda: Agent("a", panel_phrases={"startd": ""}), "Did you mean 'started'"),
    ],
)
def test_a_wrong_definition_is_named(make, words):
    with pytest.raises(ConfigError, match=words):
        make()


@pytest.mark.parametrize("task", [" ", {"question": "?"}, "x" * 100_001], ids=range(3))
async def test_a_bad_question_is_refused(task):
    with pytest.raises(InputError):
        await panel().ainvoke(task)
