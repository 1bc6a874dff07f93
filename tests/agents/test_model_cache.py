from types import SimpleNamespace

import httpx2
import huggingface_hub
import pytest

from antiphon_agents import ConfigError, model_cache


class Hub:
    files = ("config.json", "model.bin")

    def __init__(self):
        self.reachable = set(self.files)

    def model_info(self, repository, timeout):
        if not self.reachable:
            raise httpx2.ConnectError("no route")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in self.files])

    def download(self, repository, file, local_dir):
        if file not in self.reachable:
            raise httpx2.ReadError("connection reset")
        local_dir.mkdir(exist_ok=True)
        (local_dir / file).write_text(file)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub()
    monkeypatch.setenv("ANTIPHON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "model_info", hub.model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    return hub


def fetch(install=model_cache.move_files):
    return sorted(file.name for file in model_cache.from_hub("a/b", "a/b", list, install).iterdir())


def test_an_interrupted_download_recovers_and_then_needs_no_network(hub):
    hub.reachable = {"config.json"}
    with pytest.raises(ConfigError, match="connection reset"):
        fetch()
    hub.reachable = set(hub.files)
    assert fetch() == list(hub.files)
    hub.reachable = set()
    assert fetch() == list(hub.files)


def test_an_interrupted_conversion_leaves_no_half_model(hub):
    def interrupted(source, target):
        (target / "half.bin").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(interrupted)
    assert fetch() == list(hub.files)
