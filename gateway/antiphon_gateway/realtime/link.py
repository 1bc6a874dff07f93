"""What a call asks of its transport."""

import itertools
from typing import Protocol

from antiphon_agents.messages import new_id
from antiphon_pipeline.audio.pcm import AudioSegment
from antiphon_pipeline.session.playout import Pace

from ..errors import ApiError, Json

EVENT_IDS = map(f"{new_id('event')[:20]}{{:010x}}".format, itertools.count())
"""Counted, since randomness costs a system call for each chunk of audio."""


class Speaker(Protocol):
    """A path for audio that is separate from the events."""

    def play(self, audio: AudioSegment) -> None: ...

    def clear(self) -> None: ...


class Recipient(Protocol):
    def send(self, event: Json, /) -> object: ...


class Link(Recipient, Protocol):
    pace: Pace
    largest_event_bytes: int

    @property
    def speaker(self) -> Speaker | None:
        """Without one, audio travels inside events."""


def server_event(kind: str, **fields: object) -> Json:
    return {"type": kind, "event_id": next(EVENT_IDS), **fields}


def error_event(error: ApiError, client_event_id: str | None = None) -> Json:
    return server_event("error", error=error.body | {"event_id": client_event_id})
