"""`antiphon.consultation.*`. They hold no write-up, which could quote the agent's tools."""

from antiphon_agents.consulting.consultation import ConsultationUpdate

from ..errors import Json
from .link import server_event


def consultation_event(update: ConsultationUpdate) -> Json:
    consultation, progress = update.consultation, update.progress
    fields: Json = {}
    if progress:
        kind, fields = "phase", {"phase": progress.phase, "round": progress.round}
        if part := progress.contribution:
            kind = "contribution"
            fields |= {"member": part.member, "failed": bool(part.error)}
    elif consultation.is_open:
        kind, fields = "started", {"question": consultation.question}
    else:
        kind = consultation.status
        if result := consultation.result:
            fields = {key: result[key] for key in ("spoken", "disagreed", "partial")}
    return server_event(f"antiphon.consultation.{kind}", consultation_id=consultation.id, **fields)
