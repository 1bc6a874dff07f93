"""Plivo audio streams."""

import base64
import hmac
from xml.etree.ElementTree import Element

from starlette.datastructures import QueryParams

from ...errors import Json
from ..replays import Signature
from ..webhooks import Webhook
from .base import Carrier, xml

MULAW = "audio/x-mulaw"


class Plivo(Carrier):
    name, secret_variable = "plivo", "PLIVO_AUTH_TOKEN"
    call_field, status_field, sip_noun = "CallUUID", "DialStatus", "User"

    def signature_of(self, webhook: Webhook) -> Signature | None:
        base, _, query = webhook.url.partition("?")
        query = "&".join(map("=".join, sorted(QueryParams(query).multi_items())))
        fields = "".join(map("".join, sorted(webhook.form.multi_items())))
        rest = ".".join(filter(None, [query, fields]))
        nonce = webhook.headers.get("x-plivo-signature-v3-nonce", "")
        text = f"{base}?{rest}.{nonce}" if rest else f"{base}.{nonce}"
        wanted = base64.b64encode(hmac.digest(self.secret.encode(), text.encode(), "sha256"))
        given = webhook.headers.get("x-plivo-signature-v3", "").encode().split(b",")
        fits = any(hmac.compare_digest(wanted, each.strip()) for each in given)
        return Signature(wanted) if fits else None

    def numbers(self, form: QueryParams) -> tuple[str, str]:
        """Plivo leaves out the plus sign."""
        caller, dialled = (f"+{n}" if n.isdecimal() else n for n in super().numbers(form))
        return caller, dialled

    def stream_verb(self, url: str) -> Element:
        kind = f"{MULAW};rate=8000"
        return xml("Stream", text=url, bidirectional="true", keepCallAlive="true", contentType=kind)

    def busy_verb(self) -> Element:
        return xml("Hangup", reason="busy")

    def read_start(self, event: Json) -> tuple[Json, str]:
        start = event["start"]
        return {"streamId": start["streamId"]}, start.get("mediaFormat", {}).get("encoding", MULAW)

    def media(self, stream: Json, payload: str) -> Json:
        media = {"contentType": MULAW, "sampleRate": 8000, "payload": payload}
        return {"event": "playAudio", "media": media}

    def mark(self, stream: Json, name: str) -> Json:
        return {"event": "checkpoint", **stream, "name": name}

    def clear(self, stream: Json) -> Json:
        return {"event": "clearAudio", **stream}
