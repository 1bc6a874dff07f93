import os

import pytest

from antiphon_agents.knowledge import library
from antiphon_agents.runtime import current_runtime
from tests.support.postgresql import postgresql


@pytest.fixture(scope="session")
def create_database():
    with postgresql() as create:
        yield create


@pytest.fixture(params=["sqlite", "postgresql"])
def on_each_database(request, own_folder_and_environment):
    if request.param == "postgresql":
        os.environ["ANTIPHON_DATABASE_URL"] = request.getfixturevalue("create_database")()


@pytest.fixture(autouse=True)
def changes_show_at_once(monkeypatch):
    monkeypatch.setattr(library, "FRESH_SECONDS", 0)


@pytest.fixture
async def base(own_folder_and_environment):
    yield await current_runtime().knowledge()
    await current_runtime().close()
