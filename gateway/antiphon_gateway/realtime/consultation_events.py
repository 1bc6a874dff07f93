"""`antiphon.consultation.*`. They hold no write-up, which could quote the agent's tools."""

from antiphon_agents import SymposiumResult
from antiphon_agents.consulting.consultation import ConsultationUpdate
from antiphon_agents.knowledge.records import Recalled

from ..errors import Json


def consultation_event(update: ConsultationUpdate) -> tuple[str, Json]:
    """The end of its type, and its fields."""
    consultation, progress = update.consultation, update.progress
    fields: Json = {}
    if progress:
        kind, fields = "phase", {"phase": progress.phase, "round": progress.round}
        fields["members"] = progress.members
        if part := progress.contribution:
            kind = "contribution"
            fields |= {"member": part.member, "failed": bool(part.error)}
    elif consultation.is_open:
        kind, fields = "started", {"question": consultation.question}
    else:
        kind = consultation.status
        if result := consultation.result:
            fields = {"spoken": result.spoken, "partial": result.partial}
            fields["disagreed"] = isinstance(result, SymposiumResult) and result.disagreed
            fields["recalled"] = isinstance(result, Recalled)
    return kind, fields | {"consultation_id": consultation.id, "kind": consultation.kind}
