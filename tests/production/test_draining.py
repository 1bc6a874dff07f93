import signal

from tests.support.replica import replica
from tests.support.servers import KEY, until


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
