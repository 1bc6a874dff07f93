"""OpenTelemetry: a span for each call, for each of its turns, and for a turn's stages."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context

from antiphon_agents.environment import variable
from antiphon_agents.extras import import_extra
from antiphon_pipeline.session import events

from ..calls.record import CallRecord

ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

tracer = trace.get_tracer("antiphon")


@contextmanager
def exporting_spans() -> Iterator[None]:
    """If the environment names a collector. In another's server, spans go to its own provider."""
    if not (given := next(filter(variable, ENDPOINTS), None)):
        yield
        return
    otlp = import_extra("opentelemetry.exporter.otlp.proto.http.trace_exporter", "telemetry", given)
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    service = {"service.name": variable("OTEL_SERVICE_NAME") or "antiphon"}
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(otlp.OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


class CallSpans:
    """They hold no words."""

    def __init__(self, record: CallRecord) -> None:
        self._about = {
            "antiphon.call.id": record.id,
            "antiphon.transport": record.transport,
            "gen_ai.agent.name": record.agent,
        }
        self._call = tracer.start_span("call", Context(), attributes=self._about)
        self._began: dict[str, int] = {}
        self._stages: dict[str, Mapping[str, int]] = {}
        self._on_floor = ""

    def observe(self, event: events.Event) -> None:
        """A turn is written when it is over, since its beginning is known only in hindsight."""
        match event:
            case events.ReplyStarted(reply_id, options):
                self._began[reply_id] = time.time_ns()
                self._on_floor = reply_id if options.takes_floor else self._on_floor
            case events.TurnTimed(stages_ms) if self._on_floor in self._began:
                self._began[self._on_floor] = time.time_ns() - sum(stages_ms.values()) * 10**6
                self._stages[self._on_floor] = stages_ms
            case events.InReply(reply_id, events.ReplyEnded() as ended):
                self._write_turn(reply_id, ended)

    def end(self, outcome: str) -> None:
        self._call.set_attribute("antiphon.outcome", outcome)
        self._call.end()

    def _write_turn(self, reply_id: str, ended: events.ReplyEnded) -> None:
        attributes: dict[str, str | int] = {
            **self._about,
            "antiphon.outcome": ended.outcome.name.lower(),
            "gen_ai.response.id": reply_id,
            "gen_ai.usage.input_tokens": ended.usage.input_tokens,
            "gen_ai.usage.output_tokens": ended.usage.output_tokens,
        }
        at, parent = self._began.pop(reply_id), trace.set_span_in_context(self._call)
        turn = tracer.start_span("turn", parent, attributes=attributes, start_time=at)
        for stage, milliseconds in self._stages.pop(reply_id, {}).items():
            if milliseconds:
                span = tracer.start_span(stage, trace.set_span_in_context(turn), start_time=at)
                span.end(at := at + milliseconds * 10**6)
        if ended.failure:
            turn.set_status(trace.StatusCode.ERROR, ended.failure.code)
        turn.end()
