"""The pipeline, its score and its limits."""

import asyncio
import json
from pathlib import Path

import pytest

from antiphon_agents import Agent, Angle, ConfigError, ModelError, Research, load_agents
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.research.run import NOT_FOUND, ResearchRun
from antiphon_agents.symposium.journal import Journal
from tests.support.scholar import Listed, jobs, scholar

QUESTION = "How do I set a timeout in fetchlib?"
DOCUMENTED, USED = "Pass wait_seconds to Client.", "Client(wait_seconds=3)"
QUICK = ["api_correctness", "similar_solutions", "code_paths"]
ALL = [*QUICK, "failure_modes", "existing_patterns", "test_strategy"]


def sources():
    return [
        Listed("documents", DOCUMENTED),
        Listed("usage", USED, "retry()"),
        Listed("project", USED),
    ]


def plan(*names, libraries=()):
    angles = [{"name": name, "query": f"about {name}"} for name in names]
    return json.dumps({"angles": angles, "libraries": libraries, "topic": "http"})


def for_angle(focus, answer):
    """The other researchers cite their first passage."""
    return lambda request: answer() if focus in request.messages[0].text else f"{DOCUMENTED} [1]"


async def research(model, given=None, journal=None, **options):
    async def ignore(_):
        pass

    setting = Research(model=model, **options)
    run = ResearchRun(
        setting, given or sources(), QUESTION, QUESTION, 10, ignore, journal or Journal()
    )
    return await run.result(is_novel=True)


@pytest.mark.virtual_time
class TestPipeline:
    @pytest.mark.parametrize(
        ("depth", "planned", "angles"),
        [
            ("quick", plan(), QUICK),
            ("standard", plan(), [*QUICK, "failure_modes", "test_strategy"]),
            ("deep", plan(), ALL),
            (
                "auto",
                plan("code_paths", "test_strategy", "failure_modes"),
                ["code_paths", "failure_modes", "test_strategy"],
            ),
            ("auto", plan("test_strategy"), ["test_strategy", "api_correctness"]),
            ("auto", plan(*ALL), ALL[:4]),
            ("auto", ModelError("Down."), ALL[:2]),
        ],
    )
    async def test_the_depth_picks_the_angles(self, depth, planned, angles):
        result = await research(scholar(plan=planned), depth=depth)
        assert [each.angle for each in result.findings] == angles and not result.partial

    async def test_the_score_is_counted_from_what_was_retrieved(self):
        written = json.dumps(
            {
                "answer": "Pass wait_seconds [1][9], as rows[9] does.",
                "spoken": "Pass wait_seconds [1].",
            }
        )
        model = scholar(research="Use wait_seconds [1, 2] [77].", synthesize=written)
        result = await research(model, depth="quick")
        names = [each.passage.source for each in result.sources]
        assert names == ["documents 0", "usage 0", "usage 1", "project 0"]
        assert (result.final, result.spoken) == (
            "Pass wait_seconds [1], as rows[9] does.",
            "Pass wait_seconds.",
        )
        score = result.score
        assert (score.convergence, score.usage, score.novelty, score.cross, score.completeness) == (
            1,
            1,
            1,
            0.5,
            1,
        )
        assert score.consistency == pytest.approx(2 / 3)
        assert score.total == pytest.approx((1 + 2 + 2 / 3 + 0.5 + 0.5) / 5)

    async def test_invented_sources_and_empty_findings_do_not_count(self):
        model = scholar(research="The repository acme/tools does it with sleep [8].")
        result = await research(model, depth="quick")
        assert (result.final, result.sources, result.score.total) == (NOT_FOUND, (), 0.1)
        assert "synthesize" not in jobs(model)

    async def test_a_failed_researcher_is_tried_once_more(self):
        once, always = iter([ModelError("Down."), "Found [1]."]), lambda: ModelError("Down.")
        result = await research(
            scholar(research=for_angle("other repos", once.__next__)), depth="quick"
        )
        assert result.score.completeness == 1
        result = await research(
            model := scholar(research=for_angle("other repos", always)), depth="quick"
        )
        assert jobs(model).count("research") == 4 and not result.partial
        assert (result.score.completeness, result.score.convergence) == (2 / 3, 2 / 3)
        with pytest.raises(ModelError, match="No researcher finished"):
            await research(scholar(research=ModelError("Down.")))

    async def test_synthesis_does_not_wait_for_the_last_researcher(self):
        result = await research(
            scholar(research=for_angle("other repos", lambda: [100, "Late."])), depth="quick"
        )
        assert len(result.findings) == 2 and result.is_synthesized and not result.partial
        assert result.timings["research"] == pytest.approx(10)

    async def test_at_the_deadline_it_answers_with_what_it_has(self):
        slow = scholar(
            research=lambda request: (
                f"{DOCUMENTED} [1]" if "documents say" in request.messages[0].text else [100]
            )
        )
        result = await research(slow, depth="quick", deadline=30)
        assert result.partial and result.spoken == DOCUMENTED and result.timings["total"] <= 30
        assert result.score.total == pytest.approx((1 / 3 + 2 / 3 + 0.5) / 5 * 0.5)

    async def test_when_synthesis_fails_the_findings_stand_as_they_are(self):
        result = await research(scholar(synthesize=ModelError("Down.")))
        assert result.final == f"api_correctness: {DOCUMENTED} [1]\n\nsimilar_solutions: {USED} [2]"
        assert result.partial and not result.is_synthesized

    async def test_an_operators_angles_and_a_cheaper_model_for_the_secondary(self):
        angles = [
            Angle("law", "What the law says."),
            Angle("custom", "What is usual.", secondary=True),
        ]
        main, cheap, given = scholar(plan=plan("law", "custom")), scholar(), sources()
        await research(main, given, angles=angles, secondary_model=cheap)
        assert (jobs(main), jobs(cheap)) == (["plan", "research", "synthesize"], ["research"])
        assert (
            given[0].queries == [f"{QUESTION} about law", f"{QUESTION} about custom"]
            and not given[1].queries
        )

    async def test_a_run_that_starts_again_repeats_no_search_and_no_finished_call(self):
        class Kept(Journal, dict):
            async def read(self, key):
                return self.get(key)

            async def write(self, key, value):
                self[key] = json.loads(json.dumps(value))

        journal, given, again = Kept(), sources(), scholar()
        journal["started"] = True
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(5):
                await research(
                    scholar(research=for_angle("other repos", lambda: [100])), given, journal
                )
        searches = [len(each.queries) for each in given]
        assert (await research(again, given, journal)).score.completeness == 1
        assert jobs(again) == ["research", "synthesize"] and searches == [
            len(each.queries) for each in given
        ]


async def test_local_code_is_searched_but_not_its_secrets_and_a_named_library_is_indexed_first(
    base,
):
    files = {
        "fetchlib_docs/client.md": DOCUMENTED + " It is the timeout of fetchlib.",
        "other/net.py": "\n" * 90 + "import fetchlib\nfetchlib.Client(wait_seconds=3)  # timeout",
        "mine/app.py": "timeout = fetchlib.Client(wait_seconds=9)",
        "mine/.gitignore": "!\nlocal/\n",
        **{
            f"mine/{name}": "fetchlib timeout SECRET"
            for name in (".env", "keys.json", "local/a.py")
        },
        "antiphon.yaml": "agents:\n  coder:\n    research:\n      project: mine\n"
        "      repositories: other\n      depth: quick\n"
        "      libraries: {FetchLib: fetchlib_docs}\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    agent = load_agents("antiphon.yaml")["coder"]
    agent.model = model = scholar()
    result = await Inquiry(agent, "research", QUESTION).conduct()
    labels = [each.passage.label for each in result.sources]
    assert (
        labels == ["client.md", "other, net.py:71", "mine, app.py:1"] and result.topic == "fetchlib"
    )
    assert "SECRET" not in str(model.requests)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("depth: shallow", "`depth` takes 'auto' or .* not 'shallow'"),
        ("project: nowhere", "no folder"),
        ("angles: {law: {focus: Law., sources: [docs]}}", "`sources` takes .* but holds 'docs'"),
        ("sources: [{mcp: server}]", "tool"),
    ],
)
def test_a_wrong_key_names_the_file_and_the_cause(keys, cause):
    Path("antiphon.yaml").write_text(f"agents:\n  a:\n    research:\n      {keys}\n")
    with pytest.raises(ConfigError, match=f"antiphon.yaml.*{cause}"):
        load_agents("antiphon.yaml")
    assert Agent("a", research=True).consults == ["research"]
