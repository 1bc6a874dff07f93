"""What the carriers share: signed webhooks, XML, and JSON events. The defaults are Twilio's."""

import logging
import secrets
from abc import abstractmethod
from typing import ClassVar
from xml.etree.ElementTree import Element, tostring

from fastapi import Response

from antiphon_agents.environment import variable

from ...errors import ApiError, Json
from ..replays import Signature
from ..steps import Dial, HangUp, Step, Talk
from ..webhooks import DIALLED, NEXT, Dialect, Webhook

logger = logging.getLogger(__name__)

RING_SECONDS = 30


def xml(tag: str, *children: Element, text: str | None = None, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.text = text
    element.extend(children)
    return element


class Carrier(Dialect):
    secret_variable: ClassVar[str]
    sip_noun = "Sip"

    def __init__(self) -> None:
        self.secret = variable(self.secret_variable)

    async def verify(self, webhook: Webhook) -> Signature:
        if not self.secret:
            message = f"Set {self.secret_variable} to take calls from {self.name.title()}."
            raise ApiError("not_configured", message, status=404)
        if not (signature := self.signature_of(webhook)):
            message = (
                f"The signature does not fit {webhook.url[:200]}. Check {self.secret_variable}, "
                "and behind a proxy ANTIPHON_PUBLIC_URL."
            )
            logger.warning("%s", message)
            raise ApiError("invalid_signature", message, status=403)
        return signature

    def respond(self, step: Step, home: str) -> Response:
        # Or a call's second transfer could not be told from a replay of its first.
        unique = f"?step={secrets.token_hex(8)}"
        match step:
            case Talk(token):
                stream = self.stream_verb(f"ws{home.removeprefix('http')}/stream/{token}")
                verbs = [stream, xml("Redirect", text=home + NEXT + unique, method="POST")]
            case Dial(target):
                noun = xml(self.sip_noun if target.startswith("sip:") else "Number", text=target)
                action = {"action": home + DIALLED + unique, "method": "POST"}
                verbs = [xml("Dial", noun, text=None, timeout=str(RING_SECONDS), **action)]
            case HangUp(is_busy):
                verbs = [self.busy_verb() if is_busy else xml("Hangup")]
        document = tostring(xml("Response", *verbs), "UTF-8", xml_declaration=True)
        return Response(document, media_type="text/xml")

    @abstractmethod
    def signature_of(self, webhook: Webhook) -> Signature | None:
        """None unless it is the carrier's."""

    def stream_verb(self, url: str) -> Element:
        return xml("Connect", xml("Stream", url=url))

    def busy_verb(self) -> Element:
        return xml("Reject", reason="busy")

    @abstractmethod
    def read_start(self, event: Json) -> tuple[Json, str]:
        """The fields that name the stream in our events, and the name of its encoding."""

    def media(self, stream: Json, payload: str) -> Json:
        return {"event": "media", **stream, "media": {"payload": payload}}

    def mark(self, stream: Json, name: str) -> Json:
        return {"event": "mark", **stream, "mark": {"name": name}}

    def clear(self, stream: Json) -> Json:
        return {"event": "clear", **stream}
