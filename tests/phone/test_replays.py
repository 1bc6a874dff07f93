"""A carrier may repeat a webhook. Nobody gets a second stream by it."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from antiphon_gateway.phone import replays, tickets
from tests.support.fake_model import calls
from tests.support.phones.carriers import Plivo, Telnyx, Twilio
from tests.support.phones.office import greeted, open_office, said
from tests.support.servers import until

PUBLIC = "https://voice.example.test"
NO_SIP = {"sip_listen": None, "audiosocket_listen": None, "public_url": PUBLIC}
CARRIERS = [Twilio, Telnyx, Plivo]


def tapped(kind):
    """It keeps each request as it was sent, with its answer."""

    class Tapped(kind):
        sent = []

        async def post(self, url, form, headers=None):
            request = url, form, headers or self.sign(url, form)
            self.sent.append((request, response := await super().post(*request)))
            return response

    return Tapped


def token_in(response):
    return response.text.partition("/stream/")[2][:36]


def lines_held(*clients):
    return sum(len(client.gateway.phone._phone_router._taken_until) for client in clients)


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize("kind", [Twilio, Telnyx])
async def test_a_retry_gets_the_same_token_from_any_replica_until_it_is_used(kind):
    async with open_office(settings=NO_SIP) as one, open_office(settings=NO_SIP) as other:
        here, there = kind(one, public_url=PUBLIC), kind(other, public_url=PUBLIC)
        url, form = here.first_url, here.form()
        request = url, form, here.sign(url, form)
        answers = await asyncio.gather(*(each.post(*request) for each in (here, there) * 2))
        answers.append(
            await there.post(url, form, here.sign(url, form, 9) if kind is Telnyx else None)
        )
        [token] = set(map(token_in, answers))
        assert token and lines_held(one, other) == 1
        async with there.connect(f"{url.replace('http', 'ws')}/stream/{token}"):
            for replica in (here, there):
                assert "<Hangup" in (await replica.post(*request)).text


@pytest.mark.parametrize(("kind", "seconds"), [(Twilio, 3e7), (Plivo, 3e7), (Telnyx, 200)])
async def test_a_replay_is_refused_for_as_long_as_its_signature_holds(kind, seconds, monkeypatch):
    async with open_office(settings=NO_SIP) as client:
        carrier = tapped(kind)(client, public_url=PUBLIC)
        await carrier.fetch(carrier.first_url)
        for module in (replays, tickets):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + seconds))
        await client.gateway.phone.tickets.forget_expired()
        assert "<Hangup" in (await carrier.post(*carrier.sent[0][0])).text


@pytest.mark.parametrize("kind", [Twilio, Plivo])
async def test_fields_that_are_cut_up_anew_make_no_new_call(kind):
    async with open_office(settings=NO_SIP) as client:
        carrier = kind(client, public_url=PUBLIC)
        url, form = carrier.first_url, carrier.form(Direction="inbound")
        headers = carrier.sign(url, form)
        assert token_in(await carrier.post(url, form, headers))
        form[kind.call_field] += f"Direction{form.pop('Direction')}"
        assert "<Hangup" in (await carrier.post(url, form, headers)).text


@pytest.mark.parametrize("kind", CARRIERS)
async def test_no_request_of_a_call_gives_a_token_again_even_during_its_next_transfer(kind):
    class Ringing(tapped(kind)):
        async def fetch(self, url, **more):
            if "/dialled" in url and len(self.transfers) == 2:
                await go_on.wait()
                await asyncio.sleep(kind is Telnyx)  # whose signatures differ only by the second
            return await super().fetch(url, **more)

    go_on, transfer = asyncio.Event(), calls("transfer_call", target="sales")
    answers = transfer, "Sorry.", transfer, "Again."
    async with (
        open_office(*answers, settings=NO_SIP, transfer_targets={"sales": "1"}) as client,
        Ringing(client, public_url=PUBLIC) as phone,
    ):
        thread, phone.dial_status = await greeted(phone), "busy"
        await phone.press("#")
        await said(thread, "Sorry.")
        await phone.press("#")
        await until(lambda: len(phone.transfers) == 2)
        requests = [request for request, _ in phone.sent]
        assert "<Dial" in (await phone.post(*requests[-1])).text  # a retry keeps the transfer
        for url, form, headers in requests:
            for address in (url, phone.first_url, f"{phone.first_url}/dialled"):
                assert not token_in(await phone.post(address, form, headers))
        go_on.set()
        await said(thread, "Again.")
