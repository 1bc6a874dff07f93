"""From an engine's events to the protocol's."""

from antiphon_agents import Message
from antiphon_agents.consulting.consultation import ConsultationUpdate
from antiphon_pipeline import events

from ..errors import ApiError
from .consultation_events import consultation_event
from .conversation import Conversation, as_item
from .link import Link, error_event, server_event
from .response import Response, ResponseRequest
from .shapes import Session

TRANSCRIPTION = "conversation.item.input_audio_transcription"


class Reporter:
    def __init__(self, session: Session, conversation: Conversation, link: Link) -> None:
        self.session = session
        self.response: Response | None = None
        self.last_response_id = ""
        self.requested: ResponseRequest | None = None
        """What the client asked of the response that is about to start."""
        self._conversation, self._link = conversation, link
        self._interim = events.InputText("", "")

    def report(self, event: events.Event) -> None:
        match event:
            case events.SpeechStarted(item_id, ms):
                self.send("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=ms)
            case events.SpeechStopped(item_id, ms):
                self.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=ms)
            case events.InputText(item_id, text):
                self._interim = events.InputText(item_id, self._sent_text(item_id) + text)
                self._send_transcription("delta", item_id, delta=text)
            case events.InputCommitted(message, seconds):
                self._conversation.append(message.id)
                previous = self._conversation.previous(message.id)
                self.send(
                    "input_audio_buffer.committed", item_id=message.id, previous_item_id=previous
                )
                self.announce(message, seconds)
            case events.ReplyStarted(reply_id):
                request = self.requested or ResponseRequest(self.session)
                self.response = Response(reply_id, request, self._conversation, self._link)
                self.last_response_id = reply_id
            case events.Failed(code, message):
                self._link.send(error_event(ApiError(code, message, status=500)))
            case events.TurnTimed():
                self._send_timing(event)
            case ConsultationUpdate():
                if self.session.antiphon.events:
                    self._link.send(consultation_event(event))
            case _ if self.response:
                self._report_response(self.response, event)

    def announce(self, message: Message, audio_seconds: float | None = None) -> None:
        """Tell of an item from the client's side, with its transcript if it was spoken."""
        previous = self._conversation.previous(message.id)
        for stage in ("added", "done"):
            self.send(
                f"conversation.item.{stage}", previous_item_id=previous, item=as_item(message)
            )
        if audio_seconds is not None:
            if rest := message.text.removeprefix(self._sent_text(message.id)):
                self._send_transcription("delta", message.id, delta=rest)
            usage = {"type": "duration", "seconds": audio_seconds}
            self._send_transcription("completed", message.id, transcript=message.text, usage=usage)

    def send(self, kind: str, **fields: object) -> None:
        self._link.send(server_event(kind, **fields))

    def _report_response(self, response: Response, event: events.Event) -> None:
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
                self.response = None
                response.end(event)

    def _sent_text(self, item_id: str) -> str:
        return self._interim.text if self._interim.item_id == item_id else ""

    def _send_transcription(self, stage: str, item_id: str, **fields: object) -> None:
        if self.session.audio.input.transcription:
            self.send(f"{TRANSCRIPTION}.{stage}", item_id=item_id, content_index=0, **fields)

    def _send_timing(self, timing: events.TurnTimed) -> None:
        if self.session.antiphon.events:
            self.send(
                "antiphon.turn.timing",
                response_id=self.last_response_id,
                total_ms=sum(timing.stages_ms.values()),
                stages_ms=timing.stages_ms,
                discarded_model_calls=timing.discarded_model_calls,
            )
