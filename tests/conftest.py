import os

import pytest
from uvicorn.loops.auto import auto_loop_factory

from antiphon_agents import StorageError, runtime
from tests.support.postgresql import postgresql
from tests.support.process import SETTING_PREFIXES
from tests.support.virtual_time import VirtualTimeLoop

KEPT_SETTINGS = ("ANTIPHON_CACHE_DIR", "ANTIPHON_SPEECH_DIR")


def pytest_asyncio_loop_factories(config, item):
    if item.get_closest_marker("virtual_time"):
        return {"virtual": VirtualTimeLoop}
    return {"real": auto_loop_factory()}  # as `antiphon serve` chooses


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    """No test sees the developer's .env, data folder or provider keys."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(SETTING_PREFIXES) and name not in KEPT_SETTINGS:
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    yield
    runtime._active.set(None)  # which a command leaves behind
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def no_database_in_virtual_time(request, monkeypatch):
    """Its thread takes real time, which the clock would jump over."""

    async def unavailable(_):
        raise StorageError("There is no database.")

    if request.node.get_closest_marker("virtual_time"):
        monkeypatch.setattr(runtime.Runtime, "knowledge", unavailable)


@pytest.fixture(scope="session")
def postgresql_server():
    with postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def on_each_database(request, own_folder_and_environment):
    if request.param == "postgresql":
        server = request.getfixturevalue("postgresql_server")
        os.environ["ANTIPHON_DATABASE_URL"] = server.create_database()
