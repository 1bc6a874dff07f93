"""`antiphon eval`: one model against a vote and the symposium, or against research."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

import typer

from antiphon_agents import ModelError, SymposiumResult
from antiphon_agents.consulting.consultation import Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.preparing import load_consultants
from antiphon_agents.knowledge.learning import ask_alone
from antiphon_agents.research.records import ResearchResult

from .questions import Question
from .terminal import note

WAYS = {
    "symposium": ("One model alone", "Majority vote", "Symposium"),
    "research": ("One model alone", "With research"),
}
Z_95 = 1.96


@dataclass(frozen=True)
class EvaluationScore:
    is_right: bool = False
    seconds: float = 0
    tokens: int = 0


async def evaluate(example: Inquiry, questions: Sequence[Question]) -> None:
    """Each question is asked like `example`. Nothing is recalled, and nothing learned."""
    await load_consultants(example.agent)
    ways, rows, partial = WAYS[example.kind], list[Sequence[EvaluationScore]](), 0
    for number, question in enumerate(questions, 1):
        inquiry, result = replace(example, question=question.question), None
        try:
            result = await inquiry.conduct()
        except ModelError as error:
            if not rows:
                raise
            note(f"Error: {error}")
        if example.kind == "research":
            rows.append([await _alone(inquiry, question), _researched(question, result)])
        else:
            rows.append(
                _scores(question, result)
                if isinstance(result, SymposiumResult)
                else [EvaluationScore()] * len(ways)
            )
        partial += not result or result.partial
        marks = ", ".join("right" if score.is_right else "wrong" for score in rows[-1])
        note(f"{number} of {len(questions)}: {marks}")
    typer.echo(_table(ways, rows))
    typer.echo(f"\nRuns that were partial or failed: {partial} of {len(rows)}.")


async def _alone(inquiry: Inquiry, question: Question) -> EvaluationScore:
    made = await ask_alone(inquiry.agent, question.question)
    return EvaluationScore(question.is_stated_in(made.text), made.seconds, made.usage.tokens)


def _researched(question: Question, result: Result | None) -> EvaluationScore:
    if not isinstance(result, ResearchResult):
        return EvaluationScore()
    return EvaluationScore(
        question.is_stated_in(result.spoken), result.timings["total"], result.usage.tokens
    )


def _scores(question: Question, result: SymposiumResult) -> list[EvaluationScore]:
    """The model is the first member alone, and the vote is among all first answers."""
    first = result.phases[0]
    alone, answers = first.contributions[0], first.texts.values()
    votes = Counter(map(question.read, answers))
    elected = max(answers, key=lambda text: votes[question.read(text)])
    final = result.organizer_result.answer if result.organizer_result else result.final
    return [
        EvaluationScore(question.is_right(alone.text), alone.seconds, alone.usage.tokens),
        EvaluationScore(question.is_right(elected), first.seconds, first.usage.tokens),
        EvaluationScore(question.is_right(final), result.timings["total"], result.usage.tokens),
    ]


def _table(ways: Sequence[str], rows: Sequence[Sequence[EvaluationScore]]) -> str:
    lines = [["", "Right", "95% interval", "Fixed", "Broken", "Seconds", "Tokens"], ["---"] * 7]
    for index, way in enumerate(ways):
        scores = [row[index] for row in rows]
        right = sum(score.is_right for score in scores)
        changes = Counter((row[0].is_right, row[index].is_right) for row in rows)
        low, high = wilson_interval(right, len(rows))
        cells = [way, f"{right} of {len(rows)}, {right / len(rows):.0%}", f"{low:.0%}-{high:.0%}"]
        cells += [str(changes[False, True]), str(changes[True, False])]
        cells += [f"{mean(s.seconds for s in scores):.1f}", f"{mean(s.tokens for s in scores):.0f}"]
        lines.append(cells)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in lines)


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    centre = right + Z_95**2 / 2
    spread = Z_95 * math.sqrt(right * (total - right) / total + Z_95**2 / 4)
    return max(0, centre - spread) / (total + Z_95**2), (centre + spread) / (total + Z_95**2)
