"""A consultation as the HTTP API and the webhook give it."""

from typing import Self

from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel

from antiphon_agents.consulting.consultation import Consultation, Kind, Result, Status
from antiphon_agents.knowledge.records import Recalled
from antiphon_agents.research.angles import Depth

from ..errors import Json


class Described(BaseModel, alias_generator=to_camel, validate_by_name=True):
    id: str
    agent: str
    thread_id: str | None = Field(serialization_alias="sessionId")
    question: str
    background: str
    created_at: float
    status: Status
    phase: str | None
    error: str | None
    kind: Kind
    depth: Depth | None
    entry_id: str | None
    recalled: bool
    result: Result | None

    @classmethod
    def of(cls, consultation: Consultation) -> Self:
        return cls(**vars(consultation), recalled=isinstance(consultation.result, Recalled))

    def as_json(self, *left_out: str) -> Json:
        exclude: Json = {"result": {"phases"}} | dict.fromkeys(left_out, True)
        return self.model_dump(mode="json", by_alias=True, exclude=exclude)
