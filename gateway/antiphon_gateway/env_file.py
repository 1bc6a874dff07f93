"""The `.env` file in the working folder."""

from pathlib import Path

from dotenv import load_dotenv

from antiphon_agents import ConfigError


def load_env_file() -> None:
    try:
        # Into the environment, since providers' keys and tools' own settings are there too.
        load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    except (ValueError, OSError) as error:
        raise ConfigError(f"Cannot read {Path('.env').resolve()} as UTF-8 text: {error}") from error
