"""From an engine's events to the protocol's."""

from collections.abc import Iterator
from contextlib import contextmanager

from antiphon_agents import Message
from antiphon_agents.consulting.consultation import ConsultationUpdate
from antiphon_agents.messages import new_id
from antiphon_agents.models.base import Usage
from antiphon_pipeline.session import events
from antiphon_pipeline.session.options import ReplyOptions

from ..errors import ApiError
from .consultation_events import consultation_event
from .conversation import Conversation, as_item
from .event_sender import EventSender
from .link import error_event, server_event
from .response import Response, ResponseRequest
from .shapes import Session

TRANSCRIPTION = "conversation.item.input_audio_transcription"


class Reporter:
    def __init__(self, session: Session, conversation: Conversation, link: EventSender) -> None:
        self.session = session
        self.response: Response | None = None
        """The one that has the floor."""
        self.last_response_id = ""
        self._conversation, self._link = conversation, link
        self._responses: dict[str, Response] = {}
        self._interim: dict[str, str] = {}
        self._metadata: dict[str, str] | None = None

    def report(self, event: events.Event) -> None:
        match event:
            case events.SpeechStarted(item_id, ms):
                self.send("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=ms)
            case events.SpeechStopped(item_id, ms):
                self.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=ms)
            case events.InputText(item_id, text):
                self._interim[item_id] = self._interim.get(item_id, "") + text
                self._send_transcription("delta", item_id, delta=text)
            case events.TimedOut(item_id, from_ms, to_ms):
                span = {"audio_start_ms": from_ms, "audio_end_ms": to_ms}
                self.send("input_audio_buffer.timeout_triggered", item_id=item_id, **span)
            case events.InputCommitted(message, before):
                self._conversation.append(message.id, before)
                previous = self._conversation.previous(message.id)
                self.send(
                    "input_audio_buffer.committed", item_id=message.id, previous_item_id=previous
                )
                self.announce(message, has_transcript=False)
            case events.InputTranscribed():
                self._send_transcript(event)
            case events.ReplyStarted(reply_id, options):
                self._begin_response(reply_id, options)
            case events.InReply(reply_id, part):
                self._report_response(self._responses[reply_id], part)
            case events.Failed(code, message) if self.session.antiphon.events:
                # Stock clients hang up at an error. They see the response or transcript fail.
                self._link.send(error_event(ApiError(code, message, status=500)))
            case events.TurnTimed():
                self._send_timing(event)
            case ConsultationUpdate():
                stage, fields = consultation_event(event)
                self.send_ours(f"consultation.{stage}", **fields)

    def announce(self, message: Message, *, has_transcript: bool = True) -> None:
        """Tell of an item from the client's side. A turn's transcript follows once it is stored."""
        previous, item = self._conversation.previous(message.id), as_item(message)
        if not has_transcript:
            images = [part for part in item["content"] if part["type"] == "input_image"]
            item["content"] = [{"type": "input_audio", "transcript": None}, *images]
        for stage in ("added", "done"):
            self.send(f"conversation.item.{stage}", previous_item_id=previous, item=item)

    @contextmanager
    def answering(self, options: ReplyOptions) -> Iterator[None]:
        """A reply that begins meanwhile has the request's metadata, by which clients know it."""
        self._metadata = self._request_of(options).metadata
        try:
            yield
        finally:
            self._metadata = None

    def respond_with_nothing(self, options: ReplyOptions) -> None:
        response = Response(
            new_id("resp"), self._request_of(options), self._conversation, self._link
        )
        response.end(events.ReplyEnded(events.Outcome.COMPLETED, Usage(), None))

    def send(self, kind: str, **fields: object) -> None:
        self._link.send(server_event(kind, **fields))

    def send_ours(self, name: str, /, **fields: object) -> None:
        """Only to clients that opt in, since strict SDKs reject unknown events."""
        if self.session.antiphon.events:
            self._link.send(server_event(f"antiphon.{name}") | fields)

    def _request_of(self, options: ReplyOptions) -> ResponseRequest:
        asked = options.request
        return (
            asked
            if isinstance(asked, ResponseRequest)
            else ResponseRequest(self.session, self._metadata)
        )

    def _begin_response(self, reply_id: str, options: ReplyOptions) -> None:
        request = self._request_of(options)
        conversation = None if options.overrides.is_aside else self._conversation
        self._responses[reply_id] = Response(reply_id, request, conversation, self._link)
        if options.takes_floor:
            self.response, self.last_response_id = self._responses[reply_id], reply_id

    def _report_response(self, response: Response, event: events.ReplyEvent) -> None:
        match event:
            case events.OutputStarted(item_id):
                response.begin_message(item_id)
            case events.OutputText(text):
                response.write(text)
            case events.OutputAudio(audio):
                response.play(audio)
            case events.OutputEnded():
                response.end_message(event)
            case events.ClientToolCalled(message):
                response.call_function(message)
            case events.ReplyEnded():
                if self._responses.pop(response.id) is self.response:
                    self.response = None
                response.end(event)

    def _send_transcript(self, heard: events.InputTranscribed) -> None:
        item_id, text = heard.message.id, heard.message.text
        sent = self._interim.pop(item_id, "").strip()
        if heard.has_failed:
            error = ApiError("transcription_failed", "The turn was not transcribed.", status=500)
            self._send_transcription("failed", item_id, error=error.body)
            return
        if text.startswith(sent) and (rest := text.removeprefix(sent)):
            self._send_transcription("delta", item_id, delta=rest)
        usage = {"type": "duration", "seconds": heard.seconds}
        self._send_transcription("completed", item_id, transcript=text, usage=usage)

    def _send_transcription(self, stage: str, item_id: str, **fields: object) -> None:
        if self.session.audio.input.transcription:
            self.send(f"{TRANSCRIPTION}.{stage}", item_id=item_id, content_index=0, **fields)

    def _send_timing(self, timing: events.TurnTimed) -> None:
        self.send_ours(
            "turn.timing",
            response_id=self.last_response_id,
            total_ms=sum(timing.stages_ms.values()),
            stages_ms=timing.stages_ms,
            discarded_model_calls=timing.discarded_model_calls,
        )
