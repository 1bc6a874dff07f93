"""What one call adds to the metrics and the log."""

import logging

from prometheus_client import Counter, Gauge, Histogram

from antiphon_pipeline.session import events

from ..realtime.call import Call
from ..settings import Settings
from .spans import CallSpans

logger = logging.getLogger(__name__)

SECONDS = (0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 10)

in_progress = Gauge("antiphon_calls_in_progress", "On this replica.", ["agent", "transport"])
ended = Counter("antiphon_calls", "Those that have ended.", ["agent", "transport", "outcome"])
interruptions = Counter("antiphon_interruptions", "Replies that the caller cut off.", ["agent"])
reply_seconds = Histogram(
    "antiphon_reply_seconds",
    "From the caller's last sound to our first.",
    ["agent"],
    buckets=SECONDS,
)
stage_seconds = Histogram(
    "antiphon_reply_stage_seconds", "The parts of that time.", ["stage"], buckets=SECONDS
)


class Monitor:
    def __init__(self, call: Call, settings: Settings) -> None:
        self._call, self._record, self._spans = call, call.record, CallSpans(call.record)
        call.observers += [self._count, self._spans.observe]
        if settings.log_transcripts:
            call.observers.append(_log_words)

    async def follow(self) -> None:
        record = self._record
        logger.info("A %s call for %s has begun.", record.transport, record.agent)
        try:
            with in_progress.labels(record.agent, record.transport).track_inprogress():
                await self._call.has_ended.wait()
        finally:
            outcome = record.outcome or "lost"
            ended.labels(record.agent, record.transport, outcome).inc()
            self._spans.end(outcome)
            logger.info("The call is over after %g s: %s.", record.describe()["seconds"], outcome)

    def _count(self, event: events.Event) -> None:
        match event:
            case events.InReply(event=events.ReplyEnded(events.Outcome.INTERRUPTED)):
                interruptions.labels(self._record.agent).inc()
            case events.TurnTimed(stages_ms):
                reply_seconds.labels(self._record.agent).observe(sum(stages_ms.values()) / 1000)
                for stage, milliseconds in stages_ms.items():
                    stage_seconds.labels(stage).observe(milliseconds / 1000)


def _log_words(event: events.Event) -> None:
    match event:
        case events.InputTranscribed(message, has_failed=False):
            logger.info("Caller: %r", message.text)
        case events.InReply(event=events.OutputEnded(message)):
            logger.info("Agent: %r", message.text)
