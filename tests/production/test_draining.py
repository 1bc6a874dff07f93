import asyncio
import gc
import signal

from antiphon_agents import Agent
from antiphon_gateway.network import listen
from antiphon_gateway.server import serve
from antiphon_gateway.settings import load_settings
from tests.support.fake_model import FakeModel
from tests.support.replica import replica
from tests.support.servers import KEY, Client, FakeSpeechGateway, open_gateway, until


async def is_draining(gateway):
    return (await gateway.request("GET", "/readyz")).status_code == 503


async def test_a_call_finishes_while_new_ones_are_refused():
    async with replica("one", drain_seconds=600) as gateway:
        await gateway.ready()
        async with gateway.call() as caller:
            gateway.process.terminate()
            await until(lambda: is_draining(gateway))
            assert (await gateway.request("GET", "/healthz")).is_success
            refusal = await gateway.refusal()
            assert refusal.status_code == 503 and "Retry-After" in refusal.headers
            await caller.say("hello there")
            assert await caller.reply() == "So far: hello there."
        assert await gateway.process.wait() == 0
        assert {line["level"] for line in gateway.log} == {"info"}


async def test_a_call_that_outlasts_the_grace_period_is_told_and_can_resume():
    query = "resume=0123456789abcdef01234567"
    async with replica("one", drain_seconds=0.5) as gateway:
        await gateway.ready()
        async with gateway.call(KEY, query) as caller:
            await caller.write("One")
            await caller.reply()
            gateway.process.terminate()
            await caller.socket.wait_closed()
        assert (caller.errors[0]["code"], caller.socket.close_code) == ("server_restarting", 1012)
        assert await gateway.process.wait() == 0
    async with replica("one", drain_seconds=600) as gateway:
        await gateway.ready()
        async with gateway.call(KEY, query) as caller:
            await caller.write("Two")
            assert await caller.reply() == "So far: One, Two."
            gateway.process.terminate()
            await until(lambda: is_draining(gateway))
            gateway.process.terminate()
            assert await gateway.process.wait() == -signal.SIGTERM, "a second one does not wait"


async def test_draining_is_not_over_until_the_last_calls_have_been_told():
    async with open_gateway(drain_seconds=0.01) as client, client.call() as caller:
        await caller.next("session.created")
        await client.gateway.drain()
        assert not client.gateway.call_registry.calls
        await caller.socket.wait_closed()
    assert caller.errors[0]["code"] == "server_restarting"


async def test_a_second_signal_does_not_wait_for_a_task(request):
    usual = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server raises it again as it ends
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, usual))
    request.addfinalizer(gc.unfreeze)
    model, settings = FakeModel(10**6), load_settings(api_key=KEY, drain_seconds=600)
    gateway = FakeSpeechGateway([Agent("a", model=model)], settings)
    with listen("127.0.0.1", 0) as listener:
        client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}")
        serving = asyncio.create_task(serve(gateway, listener, lambda: None))
        task = {"type": "chat", "inputs": {"message": "Hello."}}
        asking = asyncio.create_task(client.request("POST", "/api/v1/tasks", json=task))
        await until(lambda: model.open_streams)
        signal.raise_signal(signal.SIGTERM)
        await until(lambda: listener.fileno() < 0)
        assert model.open_streams
        signal.raise_signal(signal.SIGTERM)
        async with asyncio.timeout(4):
            await asyncio.gather(serving, asking)
