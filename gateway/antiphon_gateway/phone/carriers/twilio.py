"""Twilio Media Streams."""

import base64
import hmac
import re
from urllib.parse import urlsplit

from antiphon_agents.environment import variable

from ...errors import Json
from ..replays import Signature
from ..webhooks import Webhook
from .base import Carrier


class Twilio(Carrier):
    name, secret_variable = "twilio", "TWILIO_AUTH_TOKEN"

    def signature_of(self, webhook: Webhook) -> Signature | None:
        settings = webhook.headers.get("x-twilio-webhooks-signature-settings", "")
        key = (settings and variable("TWILIO_SHARED_KEY")) or self.secret
        algorithm = "sha256" if "HMAC_SHA256" in settings.upper() else "sha1"
        fields = "".join(name + value for name, value in sorted(set(webhook.form.multi_items())))
        texts = (url + fields for url in _with_and_without_port(webhook.url))
        digests = (hmac.digest(key.encode(), text.encode(), algorithm) for text in texts)
        given = webhook.headers.get("x-twilio-signature", "").encode()
        fits = any(hmac.compare_digest(base64.b64encode(digest), given) for digest in digests)
        return Signature(given) if fits else None

    def read_start(self, event: Json) -> tuple[Json, str]:
        start = event["start"]
        encoding = start.get("mediaFormat", {}).get("encoding", "audio/x-mulaw")
        return {"streamSid": event.get("streamSid") or start["streamSid"]}, encoding


def _with_and_without_port(url: str) -> list[str]:
    """Twilio signs either."""
    parts = urlsplit(url)
    host, usual = re.sub(r":\d+$", "", parts.netloc), 443 if parts.scheme == "https" else 80
    return [url, *(parts._replace(netloc=each).geturl() for each in (host, f"{host}:{usual}"))]
