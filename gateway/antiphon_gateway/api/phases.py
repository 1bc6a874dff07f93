"""A consultation's phases as the API gives them, with who differs from the others."""

from collections.abc import Sequence

from pydantic import ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from antiphon_agents.symposium.records import Contribution, Phase, PhaseName, Progress
from antiphon_agents.symposium.stances import conclusion, differs

from ..errors import Json

PARTS = TypeAdapter(Sequence[Contribution], config=ConfigDict(alias_generator=to_camel))
CONCLUDING = ("answer", "revise")


def describe_phases(finished: Sequence[Phase], under_way: Sequence[Progress]) -> Json:
    phases = [vars(phase) | _contributions(phase.name, phase.contributions) for phase in finished]
    current = None
    for begun in under_way[:1]:
        if (begun.phase, begun.round) not in ((phase.name, phase.round) for phase in finished):
            made = [each.contribution for each in under_way if each.contribution]
            current = {"name": begun.phase, "round": begun.round, "members": begun.members}
            current |= _contributions(begun.phase, made)
    return {"phases": phases, "current": current}


def _contributions(phase: PhaseName, made: Sequence[Contribution]) -> Json:
    writeups = [each.text for each in made if not each.error]

    def verdict(part: Contribution) -> Json:
        if part.error or phase not in CONCLUDING:
            return {"conclusion": None, "differs": False}
        return {"conclusion": conclusion(part.text), "differs": differs(part.text, writeups)}

    written = PARTS.dump_python(made, mode="json", by_alias=True)
    return {
        "contributions": [each | verdict(part) for each, part in zip(written, made, strict=True)]
    }
