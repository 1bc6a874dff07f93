"""Panels whose members follow a script."""

import json
import re

from antiphon_agents import Member, Symposium
from antiphon_agents.symposium.report import FIELDS

from .fake_model import FakeModel

MARKS = {"Work this out": "answer", "Review each": "review", "Revise your": "revise"}


def phase_of(prompt):
    return next((phase for mark, phase in MARKS.items() if mark in prompt), "report")


def name_in(instructions):
    return re.search(r"You are (\S+), on a panel", instructions)[1]


def report(**fields):
    form = {name: f"The {name}." for name in FIELDS} | {"members_agree": True}
    return json.dumps(form | {"spoken": "It is five. All checked it. Nothing more."} | fields)


def member(name, concludes=5, seconds=1, **by_phase):
    """Each of `by_phase` is what FakeModel takes as an answer."""

    def write(request):
        phase = phase_of(request.messages[1].text)
        return by_phase.get(phase, f"The {phase} of {name}.\nAnswer: {concludes}")

    return Member(name, model=FakeModel(write, first_token_seconds=seconds))


def panel(*members, reports=None, **options):
    members = members or [member("ash"), member("birch"), member("cedar", concludes=10)]
    organizer = Member("chair", model=FakeModel(reports or report(), first_token_seconds=1))
    return Symposium("panel", members, organizer=organizer, **options)
