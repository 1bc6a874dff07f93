"""All the sources that an agent has, by its options and by the keys that are set."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from ...environment import variable
from ...extras import import_extra
from ..research import Research
from .base import Source
from .code import Code
from .documents import Documents
from .github import TOKEN, GitHub

if TYPE_CHECKING:
    from ...knowledge.documents import DocumentStore


async def gather_sources(research: Research, library: DocumentStore, agent: str) -> list[Source]:
    sources: list[Source] = [Code(folder, "usage") for folder in research.repositories]
    if research.libraries or await library.has_documents(agent):
        sources.insert(0, Documents(library, agent, research.libraries))
    if research.project:
        sources.append(Code(research.project, "project"))
    if variable(TOKEN):
        sources.append(GitHub())
    if variable("NIA_API_KEY"):
        nia = await asyncio.to_thread(import_extra, f"{__package__}.nia", "nia", "NIA_API_KEY")
        sources += [nia.Oracle(research.libraries), nia.Tracer()]
    return [*sources, *research.sources]
