"""Model files on disk: downloaded once, converted once, then used without a network."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import httpx2
import huggingface_hub
import platformdirs
from filelock import FileLock
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from .environment import user_path
from .errors import ConfigError, first_line

logger = logging.getLogger(__name__)

Choose = Callable[[Sequence[str]], Sequence[str]]
"""Picks the files to download from a repository's listing."""

Install = Callable[[Path, Path], None]
"""Fills an empty folder (the second) with a loadable model, from the files in the first."""


def cache_dir() -> Path:
    chosen = os.environ.get("ANTIPHON_CACHE_DIR") or platformdirs.user_cache_dir("antiphon")
    return user_path(chosen) / "models"


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder for `name`, which `build` fills if it is not there yet.

    The folder appears by a rename, so it is either whole or absent.
    """
    folder = _folder(name)
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


def from_hub(name: str, repository: str, choose: Choose, install: Install) -> Path:
    """The cache's folder for a model on the Hugging Face hub."""
    # Kept until the model is installed, so that a new attempt skips the finished files.
    downloads = Path(f"{_folder(name)}.download")

    def build(target: Path) -> None:
        _download(name, repository, choose, downloads)
        install(downloads, target)
        shutil.rmtree(downloads)

    return cached(name, build)


def from_folder(source: Path, convert: Install) -> Path:
    """The cache's conversion of safetensors on disk, made anew when they change."""
    changed = max(file.stat().st_mtime_ns for file in source.glob("*.safetensors"))
    return cached(f"{source.resolve().name}-{changed}", lambda target: convert(source, target))


def move_files(source: Path, target: Path) -> None:
    """Install a download that needs no conversion."""
    for file in list(source.rglob("*")):
        if file.is_file() and ".cache" not in file.relative_to(source).parts:
            file.rename(target / file.name)


def _folder(name: str) -> Path:
    return cache_dir() / name.replace("/", "--").replace(":", "--")


def _download(name: str, repository: str, choose: Choose, folder: Path) -> None:
    try:
        listing = huggingface_hub.model_info(repository, timeout=30).siblings or []
        files = choose([file.rfilename for file in listing])
        if not files:
            raise ConfigError(f"The repository {repository!r} has no usable files for {name!r}.")
        logger.info("Downloading %s to %s", name, cache_dir())
        for file in files:
            huggingface_hub.hf_hub_download(repository, file, local_dir=folder)
    except (HfHubHTTPError, HFValidationError) as error:
        raise ConfigError(
            f"The model {name!r} is not on disk and the Hugging Face hub does not offer it. "
            f"Check its spelling. ({first_line(error)})"
        ) from error
    except (httpx2.HTTPError, OSError) as error:
        raise ConfigError(
            f"Could not download the model {name!r}: {first_line(error)}. "
            "The first start needs a network."
        ) from error
