"""The tools that come with a symposium, with research and with documents."""

import logging
from functools import partial
from typing import Literal

from ..asking import supervisor
from ..errors import AntiphonError, BusyError, ToolError
from ..knowledge.records import Recalled, caller_in
from ..models.base import Model
from ..models.local import LocalModel
from ..runtime import current_runtime
from ..tools.function import Said, Tool, ToolContext, tool
from .consultation import Consultation, Kind, awaited, stop_awaiting
from .remembering import LAST_ENTRY
from .requests import CANCEL, CHECK, NO_QUESTION, RATE
from .telling import CONSULT, RESEARCH, digest, failure, phrases_for, with_source

logger = logging.getLogger(__name__)

WAITING_SECONDS = 3600
SHOWN_PASSAGES, SHOWN_TO_EMBEDDED = 5, 2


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
    return await _consult(context, "symposium", question, background)


async def research(context: ToolContext, question: str, background: str = "") -> str | Said:
    """Have a question researched in the documents and code, and cross-checked. It takes a while.

    Use it when one search did not settle the matter, or when the user asks for research.

    Args:
        question: The question, complete by itself, and without the user's personal details.
        background: Facts from the conversation that bear on it.
    """
    return await _consult(context, "research", question, background)


async def check(context: ToolContext) -> Said:
    """Tell the user how far the panel or the research has got."""
    stages = [
        phrases_for(each.kind, context.agent.phrases)[
            (each.phase or "queued") if each.is_open else "ready"
        ]
        for each in await _awaited(context)
    ]
    words = " ".join(dict.fromkeys(stages)) or context.agent.phrases["none"]
    return Said(words, words)


async def cancel(context: ToolContext) -> Said:
    """Call off the latest consultation or research, when the user no longer wants its answer."""
    consultation_service, words = current_runtime().consultations, context.agent.phrases["none"]
    if consultation_service and (waiting := await _awaited(context)):
        stop_awaiting(context.thread, waiting[-1].id)
        await consultation_service.cancel(waiting[-1].id)
        words = phrases_for(waiting[-1].kind, context.agent.phrases)["cancelled"]
    return Said(words, words)


async def rate(context: ToolContext, verdict: Literal["correct", "partial", "incorrect"]) -> Said:
    """Record what the user says of the latest answer from the panel or from research."""
    if not (entry_id := context.thread.notes.get(LAST_ENTRY)):
        raise ToolError("That answer was not kept, so there is nothing to rate.")
    thread, entries = context.thread, (await current_runtime().knowledge()).entries
    await thread.save()
    if not thread.is_deleted and await entries.find(entry_id):
        await entries.feedback.note(
            entry_id, caller_in(thread.id, thread.state), verdict, thread.id
        )
    return Said(context.agent.phrases["rated"], f"The user finds the answer {verdict}.")


@tool
async def search_documents(context: ToolContext, query: str) -> str:
    """Search the documents for a fact. Answer from what they say, and name the source.

    Args:
        query: What you want to know, in a sentence.
    """
    agent, runtime = context.agent, current_runtime()
    library = (await runtime.knowledge()).library
    follow = partial(library.follow, agent.name, agent.documents)
    if not library.is_following(agent.name, agent.documents):
        await follow()
    count = SHOWN_TO_EMBEDDED if runtime.is_embedded(agent.model) else SHOWN_PASSAGES
    found = await library.search(agent.name, query, count)
    if not runtime.consultations:  # a gateway keeps checking by itself
        context.thread.do_later("check of documents", follow)
    return "\n\n".join(f"Source: {p.label}\n{p.text}" for p in found) or "Nothing was found."


async def _consult(context: ToolContext, kind: Kind, question: str, background: str) -> str | Said:
    from .inquiry import Inquiry

    consultation_service, phrases = (
        current_runtime().consultations,
        phrases_for(kind, context.agent.phrases),
    )
    if not question.strip():
        return Said(phrases["what_question"], NO_QUESTION)
    inquiry = Inquiry(context.agent, kind, question, background, context.thread, context.in_call)
    try:
        result = (
            (await consultation_service.start(inquiry)).result
            if consultation_service and context.in_call
            else (await inquiry.answer())[0]
        )
    except BusyError as error:
        return Said(phrases["busy"], str(error))
    except AntiphonError as error:  # it may name a model or a server, and a model would repeat it
        logger.error("The %s of %s failed: %s", kind, context.agent.name, error)
        raise ToolError(failure(kind)) from None
    if isinstance(result, Recalled):
        words = result.spoken if context.in_call else result.final
        return Said(with_source(words, result, phrases), digest(result))
    note = "It is under way, and the user will be told the answer. Carry on meanwhile."
    return digest(result) if result else Said(phrases["started"], note)


async def _awaited(context: ToolContext) -> list[Consultation]:
    consultation_service = current_runtime().consultations
    return await awaited(context.thread, consultation_service) if consultation_service else []


_SHARED = PanelTool(check, name=CHECK), PanelTool(cancel, name=CANCEL), PanelTool(rate, name=RATE)
PANEL_TOOLS = PanelTool(consult, name=CONSULT, timeout=WAITING_SECONDS), *_SHARED
RESEARCH_TOOLS = PanelTool(research, name=RESEARCH, timeout=WAITING_SECONDS), *_SHARED
