"""What is kept of a call, beside its thread."""

import time
from dataclasses import dataclass, field
from typing import Literal

from antiphon_agents.messages import new_id

from ..errors import Json

Transport = Literal["webrtc", "websocket", "phone"]
Outcome = Literal["ended", "hung_up", "resumed", "expired", "unconnected", "failed", "lost"]
"""`hung_up` is by the operator, and `lost` is with the process that held it."""


@dataclass(kw_only=True)
class CallRecord:
    id: str = field(default_factory=lambda: new_id("rtc"))
    session_id: str = field(default_factory=lambda: new_id("sess"))
    agent: str
    thread_id: str
    transport: Transport
    replica: str = ""
    visitor: str | None = None
    """On a public call, a digest of the caller's address."""
    resume_digest: str | None = None
    credential: str | None = None
    """The id of the grant that opened it, which alone may go on with it by a replay."""
    first_at: float
    """When the conversation began, which is before the call if it resumes another."""
    created_at: float
    expires_at: float
    seen_at: float = field(default_factory=time.time)
    """When it ended, or was last known to be going on."""
    outcome: Outcome | None = None
    recorded_until: float | None = None
    turns: list[Json] = field(default_factory=list)
    """Where the time before each answer went."""

    @property
    def is_resumption(self) -> bool:
        return self.first_at < self.created_at

    @property
    def is_recorded(self) -> bool:
        return (self.recorded_until or 0) > time.time()

    def describe(self) -> Json:
        return {
            "id": self.id,
            "agent": self.agent,
            "sessionId": self.thread_id,
            "transport": self.transport,
            "public": bool(self.visitor),
            "createdAt": self.created_at,
            "seconds": round((self.seen_at if self.outcome else time.time()) - self.created_at, 1),
            "outcome": self.outcome,
            "recordedUntil": self.recorded_until if self.is_recorded else None,
        }
