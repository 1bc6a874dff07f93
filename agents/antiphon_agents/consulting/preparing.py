"""Getting agents ready to consult, so that a wrong name or a missing key shows at once."""

from collections.abc import Iterable

from ..agent import Agent
from ..research.sources.gathering import gather_sources
from ..runtime import current_runtime
from ..symposium.symposium import as_consulted_by, load_models
from .inquiry import Inquiry


async def open_documents(agents: Iterable[Agent]) -> None:
    """Index what has changed. An agent that has documents gets the tools for them."""
    knowledge = await current_runtime().knowledge()
    for agent in agents:
        await knowledge.library.follow(agent.name, agent.documents)
        if await knowledge.library.has_documents(agent.name):
            agent.use_documents()
        await knowledge.warm_up(agent.name)


async def follow_documents(agents: Iterable[Agent]) -> None:
    library = (await current_runtime().knowledge()).library
    for agent in agents:
        await library.follow(agent.name, agent.documents)


async def load_consultants(agent: Agent) -> None:
    runtime = current_runtime()
    if agent.symposium:
        await load_models(as_consulted_by(agent, in_call=True))
    if agent.research:
        research = Inquiry(agent, "research", "?").research
        await gather_sources(research, (await runtime.knowledge()).library, agent.name)
        for choice in (research.model, research.secondary_model or research.model):
            await runtime.load(runtime.model(choice))
