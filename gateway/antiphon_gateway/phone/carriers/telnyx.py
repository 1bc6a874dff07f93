"""Telnyx media streaming, from a TeXML application."""

import base64
import time
from xml.etree.ElementTree import Element

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from antiphon_agents import ConfigError

from ...errors import Json
from ..replays import Signature
from ..webhooks import Webhook
from .base import Carrier, xml

OLDEST_SECONDS = 300


class Telnyx(Carrier):
    name, secret_variable = "telnyx", "TELNYX_PUBLIC_KEY"

    def __init__(self) -> None:
        super().__init__()
        try:
            if self.secret:
                self._key = Ed25519PublicKey.from_public_bytes(base64.b64decode(self.secret))
        except ValueError:
            fix = "Copy the public key from Telnyx's portal, not the API key."
            raise ConfigError(f"{self.secret_variable} is not a public key. {fix}") from None

    def signature_of(self, webhook: Webhook) -> Signature | None:
        sent_at = webhook.headers.get("telnyx-timestamp", "")
        try:
            signature = base64.b64decode(webhook.headers.get("telnyx-signature-ed25519", ""))
            self._key.verify(signature, f"{sent_at}|".encode() + webhook.body)
            is_recent = abs(time.time() - float(sent_at)) <= OLDEST_SECONDS
        except (InvalidSignature, ValueError):
            return None
        return Signature(signature, 2 * OLDEST_SECONDS) if is_recent else None

    def stream_verb(self, url: str) -> Element:
        codecs = {"codec": "PCMU", "bidirectionalCodec": "PCMU"}
        return xml("Connect", xml("Stream", text=None, url=url, bidirectionalMode="rtp", **codecs))

    def read_start(self, event: Json) -> tuple[Json, str]:
        return {}, event["start"].get("media_format", {}).get("encoding", "PCMU")
