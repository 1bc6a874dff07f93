"""Every way in and out by phone, put together."""

import asyncio

from fastapi import APIRouter

from antiphon_agents.storage.database import Database

from ..background import Background
from ..network import listen
from .asterisk.audiosocket import serve_audiosocket
from .asterisk.chan_websocket import channel_routes
from .asterisk.dialplan import Dialplan
from .carriers.plivo import Plivo
from .carriers.stream import stream_routes
from .carriers.telnyx import Telnyx
from .carriers.twilio import Twilio
from .carriers.twilio_calls import TwilioCalls
from .outbound import Dialler, outbound_routes
from .router import PhoneRouter
from .sip.user_agent import UserAgent
from .steps import Steps
from .tickets import Tickets
from .webhooks import webhook_routes


class Phone:
    def __init__(self, phone_router: PhoneRouter, database: Database) -> None:
        self._phone_router, self._settings = phone_router, phone_router.settings
        self._settings.check_listeners()
        self.tickets = Tickets(database)
        self._steps = Steps(phone_router, self.tickets)
        self.carriers = (twilio := Twilio()), Telnyx(), Plivo()
        self._twilio_calls = TwilioCalls(twilio, self._steps)
        self.sip: UserAgent | None = None
        self.audiosocket: asyncio.Server | None = None
        self._socket_calls = Background()

    async def open(self) -> None:
        """SIP and AudioSocket listen only if they are configured."""
        if wanted := self._settings.sip_listen:
            user_agent = UserAgent(
                self._phone_router, wanted.host or self._settings.host, wanted.port
            )
            await user_agent.open()
            self.sip = user_agent
        if wanted := self._settings.audiosocket_listen:
            host, setting = wanted.host or self._settings.host, "ANTIPHON_AUDIOSOCKET_LISTEN"
            listener = listen(host, wanted.port, setting)
            self.audiosocket = await asyncio.start_server(self._accept, sock=listener)

    async def close(self) -> None:
        if self.audiosocket:
            self.audiosocket.close()
        await self._socket_calls.stop()
        if self.sip:
            await self.sip.close()

    def routes(self) -> APIRouter:
        router, dialplan = APIRouter(), Dialplan(self._phone_router.gateway.auth)
        for carrier in self.carriers:
            router.include_router(webhook_routes(carrier, self._steps))
            router.include_router(stream_routes(carrier, self._steps))
        router.include_router(webhook_routes(dialplan, self._steps))
        router.include_router(channel_routes(dialplan, self._steps))
        router.include_router(self._twilio_calls.routes())
        router.include_router(outbound_routes(self._phone_router, self._diallers))
        return router

    def _diallers(self) -> dict[str, Dialler]:
        sip = {"sip": self.sip.dial} if self.sip and self.sip.trunk else {}
        return sip | ({"twilio": self._twilio_calls.dial} if self._twilio_calls.is_ready else {})

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._socket_calls.start(serve_audiosocket(self._steps, reader, writer))
