"""How good the evidence is. It is counted from what was retrieved, and never asked of a model."""

from collections.abc import Sequence

from ..knowledge.support import concepts, news_in, text_of
from .angles import Kind
from .records import Finding, Score

ENOUGH_SOURCES = 3
AGREEING_SHARE = 0.5


def evidence_score(
    question: str, answer: str, findings: Sequence[Finding], started: int, *, is_novel: bool
) -> Score:
    cited = {each for finding in findings for each in finding.cited}
    news = news_in(answer, question)

    def borne_out_by(kind: Kind) -> set[str]:
        texts = (text_of(each.passage) for each in cited if each.kind == kind)
        return news & {concept for text in texts for concept in concepts(text)}

    documented, used = borne_out_by("documents"), borne_out_by("usage")
    agree = bool(documented and used) and (
        len(documented & used) >= AGREEING_SHARE * min(len(documented), len(used))
    )
    convergence = sum(bool(finding.cited) for finding in findings) / started
    usage = min(
        1, len({each.passage.source for each in cited if each.kind != "project"}) / ENOUGH_SOURCES
    )
    consistency = len(borne_out_by("project")) / len(news) if news else 0
    novelty, cross, completeness = float(is_novel), 0.5 * agree, len(findings) / started
    total = (
        (convergence + 2 * usage + consistency + 0.5 * novelty + cross) / 5 * max(completeness, 0.5)
    )
    return Score(convergence, usage, consistency, novelty, cross, completeness, total)
