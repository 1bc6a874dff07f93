"""The tools that come with a symposium."""

from ..asking import supervisor
from ..errors import BusyError
from ..models.base import Model
from ..models.local import LocalModel
from ..runtime import current_runtime
from ..tools.function import Said, Tool, ToolContext
from .consultation import Consultation, as_task, awaited, stop_awaiting
from .requests import CANCEL, CHECK, NO_QUESTION
from .telling import CONSULT, digest

WAITING_SECONDS = 3600


class PanelTool(Tool):
    suits_a_panel = False

    def is_offered_to(self, model: Model) -> bool:
        """The embedded model would need another pass on every turn, and would choose badly."""
        return not isinstance(model, LocalModel) and not supervisor.get()


async def consult(context: ToolContext, question: str, background: str = "") -> str | Said:
    """Put a hard question to a panel of models that check one another. It takes a while.

    Use it when a question needs careful reasoning, when a wrong answer would be costly, or when the
    user asks for a second opinion.

    Args:
        question: The question, complete by itself. The panel does not see the conversation.
        background: Facts from the conversation that bear on it.
    """
    from ..symposium.symposium import as_consulted_by

    agent, desk = context.agent, current_runtime().consultations
    if not question.strip():
        return Said(agent.phrases["what_question"], NO_QUESTION)
    if not (desk and context.in_call):
        symposium = as_consulted_by(agent, in_call=context.in_call)
        return digest(await symposium.ainvoke(as_task(question, background)))
    try:
        await desk.start(agent, context.thread, question, background, in_call=True)
    except BusyError as error:
        return Said(agent.phrases["busy"], str(error))
    note = "The panel is at work, and the user will be told its answer. Carry on meanwhile."
    return Said(agent.phrases["started"], note)


async def check(context: ToolContext) -> Said:
    """Tell the user how far the panel has got."""
    stages = [
        (each.phase or "queued") if each.is_open else "ready" for each in await _awaited(context)
    ]
    words = " ".join(context.agent.phrases[stage] for stage in dict.fromkeys(stages or ["none"]))
    return Said(words, words)


async def cancel(context: ToolContext) -> Said:
    """Call off the latest question to the panel, when the user no longer wants its answer."""
    desk, waiting = current_runtime().consultations, await _awaited(context)
    if desk and waiting:
        stop_awaiting(context.thread, waiting[-1].id)
        await desk.cancel(waiting[-1].id)
    words = context.agent.phrases["cancelled" if waiting else "none"]
    return Said(words, words)


async def _awaited(context: ToolContext) -> list[Consultation]:
    desk = current_runtime().consultations
    return await awaited(context.thread, desk) if desk else []


PANEL_TOOLS = (
    PanelTool(consult, name=CONSULT, timeout=WAITING_SECONDS),
    PanelTool(check, name=CHECK),
    PanelTool(cancel, name=CANCEL),
)
