"""What a call asks of an engine. An engine knows no wire."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from antiphon_agents import AntiphonError, Message

from ..audio.pcm import AudioSegment
from .options import CallOptions, ReplyOptions

SHORTEST_COMMIT_MS = 100


class Refused(AntiphonError):
    """A command that cannot be carried out now. The call goes on."""

    def __init__(self, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.code, self.param = code, param


class Unavailable(AntiphonError):
    """The engine cannot go on, so the call ends."""


def check_commit(buffered_ms: float) -> None:
    if (buffered := round(buffered_ms)) < SHORTEST_COMMIT_MS:
        raise Refused(
            "input_audio_buffer_commit_empty",
            f"The buffer holds {buffered} ms of audio; a commit needs {SHORTEST_COMMIT_MS}.",
        )


class Engine(Protocol):
    """Takes commands, one at a time, and reports `events.Event`s to the callback it was given."""

    def running(self) -> AbstractAsyncContextManager[None]:
        """All of the engine's work ends with this context."""

    def configure(self, options: CallOptions) -> None: ...

    async def hear(self, audio: AudioSegment) -> None:
        """Take the caller's audio. Waits only if it is minutes ahead of its understanding."""

    async def commit_input(self) -> None:
        """Returns before the words are known. A reply that is asked for next waits for them."""

    def clear_input(self) -> None: ...

    async def transcribe(self, audio: AudioSegment) -> str:
        """The words in audio that came whole, outside the stream. Refused if that fails."""

    def add(self, message: Message, before: str | None) -> None: ...

    def remove(self, item_id: str) -> None: ...

    def respond(self, options: ReplyOptions) -> None: ...

    def answer_when_free(self) -> None:
        """Reply once nobody is speaking and no tool is running."""

    def recite(self, text: str) -> None:
        """Say these words now, in place of any reply."""

    def interrupt(self) -> None:
        """As if the caller had begun to speak."""

    def cancel(self, reply_id: str | None = None) -> None: ...

    def truncate(self, item_id: str, heard_ms: int) -> None:
        """Cut one of our messages to what the caller heard of it."""

    def recording(self, item_id: str) -> AudioSegment | None:
        """The audio of a recent message."""
