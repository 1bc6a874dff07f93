"""A scripted model for research, which answers with the words of the passages that it is shown."""

import json
import re
from pathlib import Path

from antiphon_agents import Agent, Member, Passage

from .fake_model import FakeModel
from .panel import member, panel, report

FACT = "The Zephyr kettle has a warranty of 31 months."
QUESTION = "How long is the warranty on the Zephyr kettle?"
PARAPHRASE = "Could you tell me the guarantee period for the Zephyr kettle?"
RETYPED = "how long is the warranty on the zephyr kettle"
PUZZLE = "How many cents does the ball cost in the bat and ball puzzle?"
GUESS = "It is 12 months."
JOBS = {
    "You plan research": "plan",
    "You answer a question from": "research",
    "You combine": "synthesize",
    "You check an answer": "judge",
}


def job_of(request):
    return next((job for mark, job in JOBS.items() if mark in request.messages[0].text), "alone")


def verdict(**changes):
    fine = {"is_general": True, "is_supported": True, "first_try_was_right": False}
    return json.dumps(fine | {"topic": "Puzzles"} | changes)


def scholar(**by_job):
    """Each of `by_job` is what FakeModel takes as an answer."""

    def write(request):
        job, prompt = job_of(request), request.messages[-1].text
        if job in by_job:
            return by_job[job](request) if callable(by_job[job]) else by_job[job]
        first = (re.search(r":\n  (.+)", prompt) or ["", ""])[1]
        return {
            "plan": json.dumps({"angles": [], "libraries": [], "topic": "Kettles"}),
            "research": f"{first} [1]",
            "synthesize": json.dumps({"answer": first, "spoken": first}),
            "judge": verdict(),
            "alone": GUESS,
        }[job]

    return FakeModel(write)


def jobs(model):
    return [job_of(request) for request in model.requests]


def write_documents(fact=FACT):
    Path("docs").mkdir(exist_ok=True)
    Path("docs/kettles.md").write_text(f"# Kettles\n\n## Cover\n\n{fact}\n")
    Path("docs/opening.txt").write_text("The shop opens at nine on weekdays.")
    return "docs"


def shop(model=None, name="shop", **options):
    return Agent(name, model=model or scholar(), documents=write_documents(), **options)


def saying(text):
    return f'{{"answer": "{text}", "spoken": "{text}"}}'


def panel_agent(*members, **options):
    members = members or [
        member(name, first, 0, revise="Checked.\nAnswer: 5")
        for name, first in {"ash": 10, "birch": 7}.items()
    ]
    symposium = panel(*members)
    summary = report(answer="5 cents.", spoken="The ball costs 5 cents.")
    symposium.organizer = Member(
        "chair", model=FakeModel(lambda r: verdict() if job_of(r) == "judge" else summary)
    )
    return Agent("wise", model=scholar(), symposium=symposium, **options)


class Listed:
    """A source that always gives the same texts, each from a source of its own."""

    def __init__(self, kind, *texts):
        self.kind, self.texts, self.queries = kind, texts, []

    async def search(self, query):
        self.queries.append(query)
        return [Passage(f"{self.kind} {number}", text) for number, text in enumerate(self.texts)]
