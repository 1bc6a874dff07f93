import pytest

from antiphon_agents.consulting import remembering
from antiphon_agents.knowledge import documents
from antiphon_agents.runtime import current_runtime


@pytest.fixture(autouse=True)
def changes_show_at_once(monkeypatch):
    monkeypatch.setattr(documents, "FRESH_SECONDS", 0)


@pytest.fixture(autouse=True)
def replies_wait_for_recall(monkeypatch):
    """However busy the machine is."""
    monkeypatch.setattr(remembering, "PATIENCE_SECONDS", 30)


@pytest.fixture
async def base(own_folder_and_environment):
    yield await current_runtime().knowledge()
    await current_runtime().close()
