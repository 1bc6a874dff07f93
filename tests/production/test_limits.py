import asyncio
import base64
import json
import socket
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from antiphon_agents import Agent, ConfigError
from antiphon_gateway.limits import Limits
from antiphon_gateway.realtime import conversation
from antiphon_gateway.settings import OTHER_VARIABLES, Settings, load_settings
from antiphon_gateway.transports.websocket import LARGEST_BACKLOG_BYTES
from antiphon_pipeline.inference.workload import Workload
from tests.support.bridged import open_bridge
from tests.support.fake_model import FakeModel
from tests.support.fake_speech import silence
from tests.support.line import open_line
from tests.support.phones.carriers import Twilio
from tests.support.phones.office import open_office
from tests.support.phones.sip import SipPhone
from tests.support.servers import KEY, open_gateway, until
from tests.support.webrtc import webrtc_call

MINT, RESUME = "/v1/realtime/client_secrets", "resume=0123456789abcdef01234567"


def code_of(response):
    return response.status_code, json.loads(response.body)["error"]["code"]


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


async def test_calls_that_come_together_cannot_pass_the_limit():
    async with open_gateway(max_calls=3) as client, AsyncExitStack() as stack:
        attempts = [stack.enter_async_context(client.call()) for _ in range(10)]
        results = await asyncio.gather(*attempts, return_exceptions=True)
        refusals = [each.response for each in results if isinstance(each, Exception)]
        assert [code_of(each) for each in refusals] == [(503, "server_busy")] * 7
        assert refusals[0].headers["Retry-After"] == "5"
        offer = await client.request("POST", "/v1/realtime/calls", content="v=0")
        assert (offer.status_code, offer.headers["Retry-After"]) == (503, "5")
        first = next(each for each in results if not isinstance(each, Exception))
        await first.write("Hello.")
        assert await first.reply() == "Fine."
        await first.socket.close()
        await until(lambda: client.gateway.capacity.in_use == 2)
        async with webrtc_call(client):
            assert await client.refusal()


async def test_a_full_gateway_lets_a_caller_resume():
    async with open_gateway(max_calls=1) as client, client.call(KEY, RESUME) as first:
        assert await client.refusal(KEY, f"{RESUME}8")
        async with client.call(KEY, RESUME) as second:
            await second.next("session.created", muted=True)
            await first.socket.wait_closed()


async def test_a_resume_key_is_good_for_one_place():
    async with open_gateway(max_calls=1) as client, AsyncExitStack() as stack:
        await stack.enter_async_context(client.call(KEY, RESUME))
        assert await client.refusal(await client.mint(antiphon={"thread_id": "other"}), RESUME)
        together = [stack.enter_async_context(client.call(KEY, RESUME)) for _ in range(4)]
        await asyncio.gather(*together)
        assert len((await client.get("/api/v1/calls?status=live"))["data"]) == 1


@pytest.mark.parametrize("kind", [SipPhone, Twilio])
async def test_a_full_gateway_gives_phones_a_busy_signal(kind):
    async with (
        open_office(settings={"max_calls": 1}) as client,
        client.call(),
        kind(client) as phone,
    ):
        assert await phone.ended() == "busy"


def assume_jobs_take(seconds, client):
    """Each new call is then expected to add a fifth of that to the load."""
    clock = [0]
    client.gateway.scheduler.workload = Workload(2, lambda: clock[0])
    client.gateway.scheduler.workload.note_job(seconds, gives_way=False)
    clock[0] = 1000


@pytest.mark.parametrize("limit", [{"max_load": 0.25}, {"max_calls": 2}])
async def test_phones_that_ring_together_get_a_busy_signal_and_are_not_answered_first(limit):
    async with open_office(settings=limit) as client, AsyncExitStack() as stack:
        assume_jobs_take(0.5, client)
        dialling = [Twilio(client, caller=f"+155501{number:02}") for number in range(5)]
        phones = await asyncio.gather(*map(stack.enter_async_context, dialling))
        await until(lambda: sum(bool(phone.ending) for phone in phones) == 3)
        await until(lambda: len(client.gateway.call_registry.calls) == 2)
        assert [phone.ending for phone in phones if phone.ending] == ["busy"] * 3


async def test_a_caller_who_has_just_dropped_out_is_not_refused_for_load():
    async with open_gateway() as client, client.call():
        async with client.call(KEY, RESUME):
            assume_jobs_take(100, client)
        await until(lambda: client.gateway.capacity.in_use == 1)
        assert await client.refusal(KEY, f"{RESUME}8")
        assert not await client.refusal(KEY, RESUME)


@pytest.mark.parametrize(("job_seconds", "let_in"), [(0.5, 4), (100, 1)])
async def test_callers_count_against_the_load_before_they_speak(job_seconds, let_in):
    async with open_gateway(max_load=0.45) as client, AsyncExitStack() as stack:
        await client.gateway.ready()
        assume_jobs_take(job_seconds, client)
        attempts = [stack.enter_async_context(client.call()) for _ in range(10)]
        results = await asyncio.gather(*attempts, return_exceptions=True)
        refusals = [code_of(each.response) for each in results if isinstance(each, Exception)]
        assert refusals == [(503, "server_busy")] * (10 - let_in)


async def test_a_long_queue_for_inference_refuses_only_calls_that_would_join_it():
    local, may_end = Agent("local", model=FakeModel()), threading.Event()
    async with (
        open_bridge(settings={"max_queue_seconds": 0.2}) as (bridged, _),
        open_gateway(local, max_queue_seconds=0.2) as client,
    ):
        schedulers = bridged.gateway.scheduler, client.gateway.scheduler
        work = [s.run(lambda _: may_end.wait(), 0) for s in schedulers for _ in range(99)]
        jobs = asyncio.gather(*work)
        try:
            await until(lambda: min(scheduler.delay for scheduler in schedulers) > 0.2)
            assert code_of(await client.refusal()) == (503, "server_busy")
            assert not await bridged.refusal()
            jobs.cancel()
        finally:
            may_end.set()
        await asyncio.gather(jobs, return_exceptions=True)
        assert not await client.refusal()


@pytest.mark.virtual_time
async def test_events_past_the_rate_are_dropped_and_the_call_goes_on():
    async with open_line("Fine.", limits=Limits(max_events_per_second=5)) as line:
        for _ in range(60):
            await line.send("input_audio_buffer.clear")
        await asyncio.sleep(0.01)
        assert len(line.all("input_audio_buffer.cleared")) == 49
        assert {error["code"] for error in line.errors} == {"rate_limit_exceeded"}
        assert "5 events a second" in line.errors[0]["message"]
        await asyncio.sleep(1)
        await line.say("hello there")  # in 50 chunks a second, which are not counted
        assert (await line.reply(), len(line.errors)) == ("Fine.", 11)


@pytest.mark.virtual_time
async def test_audio_may_be_only_so_far_ahead():
    async with open_line(limits=Limits(max_audio_lead_seconds=10)) as line:
        await line.stream(silence(9), paced=False)
        await line.pause(30)
        assert not line.errors
        audio = base64.b64encode(silence(3).samples.tobytes()).decode()
        assert (
            "10 s ahead"
            in (await line.refused("input_audio_buffer.append", audio=audio))["message"]
        )
        item = {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_audio", "audio": audio}],
        }
        assert (
            "10 s ahead" in (await line.refused("conversation.item.create", item=item))["message"]
        )
        await asyncio.sleep(3)
        await line.send("input_audio_buffer.append", audio=audio)
        await asyncio.sleep(1)
        assert len(line.errors) == 2


@pytest.mark.parametrize("event", ["nonsense", '{"type":"input_audio_buffer.append","audio":""}'])
async def test_a_client_that_ignores_refusals_is_hung_up_on(event):
    limits = {"max_events_per_second": 1, "max_audio_lead_seconds": 5}
    async with open_gateway(**limits) as client, client.call() as caller:
        await caller.stream(silence(4.9), paced=False)
        while caller.socket.close_code is None:
            await asyncio.gather(caller.transmit(event), return_exceptions=True)
        assert (caller.socket.close_code, caller.socket.close_reason) == (
            1008,
            "rate_limit_exceeded",
        )


@pytest.mark.virtual_time
async def test_the_size_and_depth_of_an_event():
    limits = Limits(max_message_mb=0.1, max_upload_mb=0.2, max_json_depth=10)
    async with open_line(limits=limits) as line:
        for fields, code, words in [
            ({"session": {"instructions": "x" * 110_000}}, "event_too_large", "104,857"),
            ({"session": [[]] * 60_000}, "event_too_large", "104,857"),
            ({"session": nested(10)}, "invalid_json", "more than 10 deep"),
            ({"session": nested(9)}, "unknown_parameter", "session.a"),
        ]:
            error = await line.refused("session.update", **fields)
            assert error["code"] == code and words in error["message"]
        await line.append(bytes(200_000))
        too_much = await line.refused("input_audio_buffer.append", audio="A" * 290_000)
        assert (too_much["code"], len(line.errors)) == ("event_too_large", 5)


@pytest.mark.virtual_time
async def test_a_clients_items_may_hold_only_so_much_together(monkeypatch):
    monkeypatch.setattr(conversation, "MOST_MEBIBYTES", 1)
    text = "x" * 400_000
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    async with open_line() as line:
        first, _ = [await line.add_text(text) for _ in range(2)]
        assert "1 MiB" in (await line.refused("conversation.item.create", item=item))["message"]
        await line.send("conversation.item.delete", item_id=first)
        await line.add_text(text)
        assert len(line.thread.messages) == 2


async def test_the_size_and_depth_of_a_request():
    async def in_pieces():
        for _ in range(20):
            yield b" " * 10_000

    async with open_gateway(max_message_mb=0.1, max_upload_mb=0.2, max_json_depth=10) as client:
        for path, body, status, words in [
            (MINT, {"content": b" " * 110_000}, 413, "0.1 MiB"),
            (MINT, {"content": in_pieces()}, 413, "0.1 MiB"),
            ("/mcp", {"content": b" " * 110_000}, 413, "0.1 MiB"),
            ("/api/v1/tasks", {"content": b" " * 300_000}, 413, "0.2 MiB"),
            ("/v1/audio/transcriptions", {"files": {"file": bytes(300_000)}}, 413, "0.2 MiB"),
            (MINT, {"json": {"antiphon": {"state": nested(9)}}}, 400, "10 deep"),
            (MINT, {"content": "[" * 50_000}, 400, "not valid JSON"),
            (MINT, {"json": {"antiphon": {"state": nested(8)}}}, 200, "ek_"),
        ]:
            response = await client.request("POST", path, **body)
            assert response.status_code == status and words in response.text, path


async def test_an_announced_size_is_refused_before_the_body_comes():
    async with open_gateway() as client:
        reader, writer = await asyncio.open_connection(*client.url[7:].split(":"))
        head = f"Host: x\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {10**10}\r\n"
        writer.write(f"POST /api/v1/tasks HTTP/1.1\r\n{head}\r\n".encode())
        assert b" 413 " in await reader.readline()
        writer.close()


async def test_a_client_that_stops_reading_is_hung_up_on(caplog):
    update = json.dumps({"type": "session.update", "session": {"instructions": "x" * 60_000}})
    async with open_gateway(max_events_per_second=10_000) as client:
        sock = socket.socket()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sock.connect(("127.0.0.1", int(client.url.rpartition(":")[2])))
        connection, sent = await client.connect(sock=sock), 0
        connection.transport.pause_reading()
        [call] = client.gateway.call_registry.calls.values()
        while "stopped reading" not in caplog.text:
            await connection.send(update)  # each is echoed
            await asyncio.sleep(0.001)
            assert (sent := sent + len(update)) < 4 * LARGEST_BACKLOG_BYTES
        await call.has_ended.wait()
        connection.transport.abort()


@pytest.mark.parametrize(
    "setting",
    [{"max_calls": 0}, {"max_json_depth": "deep"}, {"max_upload_mb": "nan"}, {"log_level": "loud"}],
)
def test_a_bad_limit_is_named(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        load_settings(**setting)


def test_the_configuration_page_has_every_setting():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    names = [*OTHER_VARIABLES, *(f"ANTIPHON_{name.upper()}" for name in Settings.model_fields)]
    for_tests = ["ANTIPHON_SPEECH_DIR", "ANTIPHON_RELEASED_DIR"]
    assert [name for name in names if f"`{name}`" not in page] == for_tests
