"""The gateway as a program of its own."""

import os
import re
import subprocess
from contextlib import contextmanager

SETTING_PREFIXES = (
    "NIA_",
    "OTEL_",
    "TWILIO_",
    "TELNYX_",
    "PLIVO_",
    "ANTIPHON_",
    "OPENAI_",
    "ANTHROPIC_",
    "GROQ_",
    "DEEPSEEK_",
    "OLLAMA_",
)


@contextmanager
def serve_command(command, folder, *arguments, **variables):
    """Yields the process once it is ready, with the `link`, `url` and `key` that it printed."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "ANTIPHON_CACHE_DIR" or not name.startswith(SETTING_PREFIXES)
    }
    environment |= {"ANTIPHON_WEBRTC_ADDRESSES": "127.0.0.1", "ANTIPHON_DRAIN_SECONDS": "0"}
    environment |= variables
    with subprocess.Popen(
        [*command, "serve", *arguments, "--port", "0"],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            links = (re.search(r"(http://\S+)/#key=(\S+)", line) for line in process.stdout)
            found = next(filter(None, links), None)
            assert found, "The server ended before it was ready."
            process.link, process.url, process.key = found[0], found[1], found[2]
            yield process
        finally:
            process.terminate()
