"""The log of a gateway or a command."""

import json
import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import SecretStr

from ..settings import Settings

PACKAGES = ("antiphon_agents", "antiphon_pipeline", "antiphon_gateway")
"""Only these follow the level setting. Libraries' debugging lines quote whole requests."""
SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
SHORTEST_SECRET = 8
SECRET_SHAPES = (r"\b(?:[ae]k_|sk-|gsk_|whsec_)[\w+/=-]{16,}", r"(?<=://)[^/\s:@]*:[^/\s]+(?=@)")

current_call: ContextVar[str | None] = ContextVar("current_call", default=None)

_handler = logging.StreamHandler()


def set_up_logs(settings: Settings | None = None) -> None:
    """At once, and again when the settings have been read."""
    _handler.setFormatter(Lines(settings))
    logging.basicConfig(handlers=[_handler])
    for package in PACKAGES:
        logging.getLogger(package).setLevel(settings.log_level.upper() if settings else "INFO")


class Lines(logging.Formatter):
    """We log no secret ourselves, but a tool's or a provider's error may quote one."""

    def __init__(self, settings: Settings | None) -> None:
        super().__init__()
        self._is_json = bool(settings and settings.log_format == "json")
        values = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name)]
        values += [v.get_secret_value() for _, v in settings or () if isinstance(v, SecretStr)]
        known = [re.escape(v.strip()) for v in values if len(v.strip()) >= SHORTEST_SECRET]
        self._secret = re.compile("|".join([*sorted(known, key=len, reverse=True), *SECRET_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        message, call_id = self._secret.sub("(secret)", super().format(record)), current_call.get()
        if not self._is_json:
            parts = self.formatTime(record, "%H:%M:%S"), record.levelname, call_id, message
            return " ".join(filter(None, parts))
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(fields | {"call_id": call_id, "message": message})
