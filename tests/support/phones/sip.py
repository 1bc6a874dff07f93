"""A simulated SIP phone. It writes its messages by hand, so that a test can send any."""

import asyncio
import itertools
import random
import re
import struct
import uuid

from aiosipua import SipMessage, SipRequest

from antiphon_gateway.network import bind_udp, receive_datagrams

from .handset import Handset

KEY_TYPE = 96
COPIED = ("Via", "From", "To", "Call-ID", "CSeq", "Record-Route")


def description(port, formats=f"0 8 {KEY_TYPE}", extra="", host="127.0.0.1", proto="RTP/AVP"):
    return (
        f"v=0\r\no=- 1 1 IN IP4 {host}\r\ns=-\r\nc=IN IP4 {host}\r\nt=0 0\r\n"
        f"m=audio {port} {proto} {formats}\r\na=rtpmap:{KEY_TYPE} telephone-event/8000\r\n{extra}"
    )


def audio_port(message):
    return int(re.search(r"m=audio (\d+)", message.text)[1])


def written(first_line, headers, body=""):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers)]
    kind = "message/sipfrag" if body.startswith("SIP") else "application/sdp"
    if body and "Content-Type" not in dict(headers):
        lines.append(f"Content-Type: {kind}")
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode()


class Socket:
    """SIP over UDP, one message at a time."""

    async def open(self, gateway_port=None):
        self.inbox, self.peer = asyncio.Queue(), ("127.0.0.1", gateway_port)
        self.udp = await receive_datagrams(bind_udp("127.0.0.1", 0), self._take)
        self.port = self.udp.get_extra_info("sockname")[1]
        self.call_id, self.to_tag, self._numbers = uuid.uuid4().hex, "", itertools.count(1)
        return self

    def _take(self, data, source):
        if data.strip():
            self.peer = source
            self.inbox.put_nowait(SipMessage.parse(data))

    def send(self, data):
        self.udp.sendto(data, self.peer)

    def build(self, method, body="", *, number=None, branch=None, caller="1", dialled="2", **more):
        self.number = number or next(self._numbers)
        self.branch = branch or f"z9hG4bK{uuid.uuid4().hex}"
        headers = {
            "Via": f"SIP/2.0/UDP 127.0.0.1:{self.port};branch={self.branch};rport",
            "From": f"<sip:{caller}@pbx.test>;tag=theirs",
            "To": f"<sip:{dialled}@127.0.0.1>{self.to_tag and f';tag={self.to_tag}'}",
            "Call-ID": self.call_id,
            "CSeq": f"{self.number} {method}",
            "Contact": f"<sip:phone@127.0.0.1:{self.port}>",
        } | {name.replace("_", "-"): value for name, value in more.items()}
        return written(f"{method} sip:{dialled}@127.0.0.1 SIP/2.0", headers.items(), body)

    def reply(self, request, status, body="", **more):
        headers = [(name, value) for name in COPIED for value in request.get_header_values(name)]
        headers = [
            (n, f"{v};tag=theirs" if n == "To" and "tag=" not in v else v) for n, v in headers
        ]
        headers += [(name.replace("_", "-"), value) for name, value in more.items()]
        self.send(written(f"SIP/2.0 {status} Whatever", headers, body))

    async def next(self, wanted=None):
        """A request by its method, or else a final response."""
        async with asyncio.timeout(60):
            while True:
                message = await self.inbox.get()
                is_final = getattr(message, "status_code", 0) >= 200
                if getattr(message, "method", None) == wanted and (wanted or is_final):
                    return message

    async def request(self, method, body="", *, answer="", **options):
        """Its final response. An INVITE's is acknowledged, with `answer`."""
        self.send(self.build(method, body, **options))
        while (response := await self.next()).cseq.seq != self.number:
            pass
        if method == "INVITE":
            branch = self.branch if response.status_code >= 300 else None
            self.to_tag = self.to_tag if branch else response.to_addr.tag
            self.send(self.build("ACK", answer, number=self.number, branch=branch))
        return response


class SipPhone(Handset):
    def __init__(self, client, *, loss=0.0, **options):
        """With `loss`, as many packets again come out of order."""
        super().__init__(client, **options)
        self.loss, self.audio_type, self.is_sending, self.types_heard = loss, 0, True, set()
        self._sequence, self._timestamp = itertools.count(65_500), 2**32 - 8000
        self._chance, self._late = random.Random(7), []

    async def press(self, keys):
        for key in keys:
            self._timestamp += 160
            for flags in (0x0A, 0x0A, 0x8A, 0x8A, 0x8A):
                self._send_rtp(KEY_TYPE, struct.pack("!BBH", "0123456789*#".index(key), flags, 320))

    async def hang_up(self):
        self.ending = "hangup"
        self.sip.send(self.sip.build("BYE"))

    async def renegotiate(self, **options):
        self.sip.send(self.sip.build("INVITE", description(self.rtp_port, **options)))
        response = await self._responses.get()
        self.sip.send(self.sip.build("ACK", number=self.sip.number))
        return response

    async def _call(self):
        self.sip = await Socket().open(self.client.gateway.phone.sip.wire.port)
        self.rtp = await receive_datagrams(bind_udp("127.0.0.1", 0), self._take_rtp)
        self.rtp_port, self._responses = self.rtp.get_extra_info("sockname")[1], asyncio.Queue()
        try:
            numbers = {"caller": self.caller, "dialled": self.dialled}
            answer = await self.sip.request("INVITE", description(self.rtp_port), **numbers)
            if answer.status_code == 302:
                self.transfers.append(answer.contact[0].uri.user)
            if answer.status_code == 200:
                self.gateway_rtp = "127.0.0.1", audio_port(answer)
                await self._converse(self._read())
            self.ending = "busy" if answer.status_code == 486 else "hangup"
        finally:
            self.sip.udp.close()
            self.rtp.close()

    async def _read(self):
        while (message := await self.sip.inbox.get()).cseq.method != "BYE":
            if not isinstance(message, SipRequest):
                self._responses.put_nowait(message)
            elif message.method == "REFER":
                self.transfers.append(
                    re.match("<sip:(.*)@pbx.test>", message.get_header("Refer-To"))[1]
                )
                self.sip.reply(message, 202)
                for status in (100, {"answered": 200, "busy": 486}[self.dial_status]):
                    self.sip.send(
                        self.sip.build("NOTIFY", f"SIP/2.0 {status} So\r\n", Event="refer")
                    )
        if isinstance(message, SipRequest):
            self.sip.reply(message, 200)

    def _take_rtp(self, data, _):
        self.types_heard.add(data[1] & 0x7F)
        self._receive(data[12:])

    async def _transmit(self, data):
        self._timestamp += len(data)
        if self.is_sending:
            self._send_rtp(self.audio_type, data)

    def _send_rtp(self, kind, payload):
        header = 0x80, kind, next(self._sequence) % 2**16, self._timestamp % 2**32, 1234
        packet, fate = struct.pack("!BBHII", *header) + payload, self._chance.random()
        if self.loss <= fate < 2 * self.loss:
            self._late.append(packet)
        elif fate >= self.loss:
            for each in (packet, *self._late):
                self.rtp.sendto(each, self.gateway_rtp)
            self._late.clear()
