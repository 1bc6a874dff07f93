import asyncio
import json
import logging
import os
import sys
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from antiphon_agents import Agent, ConfigError, ModelError
from antiphon_gateway.monitoring import webhooks
from antiphon_gateway.monitoring.logs import Lines
from antiphon_gateway.monitoring.spans import exporting_spans
from antiphon_gateway.settings import load_settings
from tests.support.caller import AUDIO
from tests.support.fake_model import FakeModel
from tests.support.fake_speech import hiss
from tests.support.line import open_line
from tests.support.panel import member, panel
from tests.support.replica import replica
from tests.support.servers import KEY, open_gateway, serving, until

SECRET = "whsec_" + "QUJD" * 8


@asynccontextmanager
async def receiver(*statuses):
    """Yields its URL, and the headers and body of each request. After `statuses` it says 200."""
    app, requests, statuses = FastAPI(), [], [*statuses]

    @app.post("/{path:path}")
    async def take(request: Request):
        requests.append((dict(request.headers), await request.body()))
        return Response(status_code=statuses.pop(0) if statuses else 200)

    async with serving(app) as url:
        yield url, requests


async def scrape(client):
    families = text_string_to_metric_families((await client.request("GET", "/metrics")).text)
    samples = (sample for family in families for sample in family.samples)
    return {
        " ".join([s.name.removeprefix("antiphon_"), *s.labels.values()]): s.value for s in samples
    }


async def test_the_metrics_follow_a_call():
    model = FakeModel("One two three four five six seven eight nine ten.", ModelError("No."))
    members = [member(name, seconds=0) for name in "ab"]
    agent = Agent("watched", model=model, symposium=panel(*members), learn=False)
    async with open_gateway(agent, max_calls=1) as client:
        before = await scrape(client)
        async with client.call(KEY, "events=true") as caller:
            await caller.say("hello there")
            await caller.next(AUDIO)
            await caller.say("one two three")
            await caller.next("error")
            await caller.reply()
            await client.refusal()
            assert (await scrape(client))["calls_in_progress watched websocket"] == 1
            await caller.write("Think hard about this. Where is it?")
            await caller.next("antiphon.consultation.completed")
        await until(lambda: not client.gateway.capacity.in_use)
        after = await scrape(client)
    expected = {
        "calls_in_progress watched websocket": 0,
        "calls_total watched ended websocket": 1,
        "interruptions_total watched": 1,
        "reply_seconds_count watched": 2,
        "reply_stage_seconds_count transcription": 2,
        "provider_errors_total language": 1,
        "tokens_total input fake:model": 40,
        "consultations_total symposium completed": 1,
        "recall_attempts_total": 1,
        "recall_hits_total": 0,
        "refusals_total max_calls": 1,
    }
    assert {name: after[name] - before.get(name, 0) for name in expected} == expected


@pytest.mark.virtual_time
@pytest.mark.parametrize(("stall", "underruns"), [(0, 0), (5, 1)])
async def test_a_gap_inside_a_message_is_an_underrun_and_a_pause_is_not(stall, underruns):
    before = REGISTRY.get_sample_value("antiphon_underruns_total")
    async with open_line(["This is the first sentence. ", stall, "This is the second."]) as line:
        for _ in range(2):
            await line.write("Hello.")
            await line.next(AUDIO)
            await line.stream(hiss(0.4))
            await line.reply()
        assert line.statuses == ["completed"] * 2
    assert REGISTRY.get_sample_value("antiphon_underruns_total") - before == 2 * underruns


async def test_json_logs_and_spans_have_the_calls_id_and_neither_words_nor_keys():
    async with receiver() as (url, requests):
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        async with replica("one", log_level="DEBUG", api_key=(key := "a-long-key")) as gateway:
            await gateway.ready()
            secret = (await gateway.request("POST", "/v1/realtime/client_secrets", key)).json()[
                "value"
            ]
            async with gateway.call(secret, "events=true") as caller:
                call_id = (await caller.next("antiphon.call.started"))["call_id"]
                await caller.say("hello there")
                timing = await caller.next("antiphon.turn.timing")
                await caller.reply()
            gateway.process.terminate()
            await gateway.process.wait()
    ours = [line["message"].split()[:2] for line in gateway.log if line["call_id"] == call_id]
    assert ours == [["A", "websocket"], ["Answered", "in"], ["The", "call"]]
    exports = [ExportTraceServiceRequest.FromString(body) for _, body in requests]
    spans = {s.name: s for e in exports for s in e.resource_spans[0].scope_spans[0].spans}
    stages = {stage: ms for stage, ms in timing["stages_ms"].items() if ms}
    assert spans.keys() == {"call", "turn", *stages}
    assert spans["turn"].parent_span_id == spans["call"].span_id and call_id in str(spans["turn"])
    for stage, ms in stages.items():
        assert spans[stage].end_time_unix_nano - spans[stage].start_time_unix_nano == ms * 10**6
    for private in ("hello", key, secret):
        assert private not in f"{gateway.log} {exports}"


async def test_transcripts_are_logged_when_asked_for(caplog):
    caplog.set_level(logging.INFO, "antiphon_gateway")
    async with open_gateway(log_transcripts=True) as client, client.call() as caller:
        await caller.say("hello there")
        await caller.reply()
    assert "Caller: 'hello there'" in caplog.text and "Agent: 'Fine.'" in caplog.text


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_secret_that_an_error_quotes_is_blanked(log_format):
    os.environ["SHOP_TOKEN"] = 'odd"(token'
    lines = Lines(load_settings(api_key="my own key", log_format=log_format))
    secrets = ['odd"(token', "my own key", f"ek_{'ab' * 24}", f"sk-proj-{'x' * 30}", "me:pa@ss"]
    error = ValueError(f"{' '.join(secrets[:-1])} postgresql://{secrets[-1]}@host/db")
    record = logging.makeLogRecord(
        {"msg": "Failed", "levelname": "ERROR", "exc_info": (ValueError, error, None)}
    )
    line = lines.format(record)
    text = json.loads(line)["message"] if log_format == "json" else line
    assert text.endswith(f"ValueError: {'(secret) ' * 4}postgresql://(secret)@host/db")


@pytest.mark.usefixtures("on_each_database")
async def test_a_signed_webhook_comes_after_each_end_and_again_if_it_fails(monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_SECONDS", (0.5,))
    agent = Agent("a", model=FakeModel(), symposium=panel(member("ash", seconds=0)), learn=False)
    async with (
        receiver(500) as (url, requests),
        open_gateway(agent, webhook_url=url, webhook_secret=SECRET) as client,
    ):
        async with client.call(KEY, "thread_id=t") as caller:
            await caller.write("Think hard about this. Where is it?")
            await until(lambda: len(requests) == 2)
        await until(lambda: len(requests) == 3)
        await asyncio.sleep(1.5)  # for any that would wrongly come again
    first, again, last = (Webhook(SECRET).verify(body, headers) for headers, body in requests)
    assert (first["type"], first["data"]["status"]) == ("consultation.ended", "completed")
    assert requests[0][0]["webhook-id"] == requests[1][0]["webhook-id"]
    assert again["data"] == first["data"] and last["type"] == "call.ended"
    assert (last["data"]["sessionId"], last["data"]["outcome"]) == ("t", "ended")


async def test_a_call_that_dies_with_its_gateway_still_gets_its_webhook():
    async with receiver() as (url, requests):
        settings = {"webhook_url": url, "webhook_secret": SECRET}
        async with replica("one", **settings) as gateway:
            await gateway.ready()
            async with gateway.call():
                await gateway.kill()
        async with open_gateway(data_dir="one", **settings):
            await until(lambda: requests)
    assert json.loads(requests[0][1])["data"]["outcome"] == "lost"


@pytest.mark.parametrize("secret", [None, "hunter2", "whsec_QUJD"])
def test_a_webhook_needs_a_proper_secret(secret):
    with pytest.raises(ConfigError, match=r"(?i)webhook_secret.*openssl rand"):
        load_settings(webhook_url="https://example.com/hook", webhook_secret=secret)


def test_spans_without_their_extra_name_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://127.0.0.1:9"
    with pytest.raises(ConfigError, match="extra `telemetry`"), exporting_spans():
        pass
