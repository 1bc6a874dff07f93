"""Changing a session, within what its agent allows, and what it means to the engine."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from antiphon_agents import Agent, Message
from antiphon_agents.briefing import SessionOverrides
from antiphon_agents.models.base import ToolSpec
from antiphon_agents.realtime.upstream import OPENAI_VOICES
from antiphon_agents.tools.handoff import reachable
from antiphon_pipeline.session.options import CallOptions, ReplyOptions
from antiphon_pipeline.turns.detection import TurnDetection

from ..errors import ApiError, Json, validate
from .shapes import (
    SWITCHED_OFF_BY_NULL,
    NamedTool,
    OperatorOverrides,
    SemanticVad,
    ServerVad,
    Session,
    Transcription,
)

SET_BY_SERVER = ("id", "object", "expires_at", "operator_overrides")


def names_no_agent(model: str | None) -> bool:
    """SDKs fill in an OpenAI model when their user chooses none."""
    return not model or model.startswith("gpt-")


@dataclass(frozen=True)
class Rules:
    """What a client may ask for on a call with this agent."""

    agent: Agent
    voices: Collection[str]
    default_voice: str
    """The agent's own, if it has one."""
    is_our_own: bool = False
    """The client is a part of the gateway, as on the phone."""
    is_operator: bool = True
    """The client has a key, and not a secret."""
    may_add_layer: bool = False
    """Whoever minted its secret lets it add instructions and tools."""
    sees_errors: bool = True
    """It is told why a model failed."""

    @property
    def for_operator(self) -> Self:
        return replace(self, is_operator=True)

    def first_session(self, thread_id: str | None) -> Session:
        output = {"voice": self.default_voice}
        start = {"audio": {"output": output}, "antiphon": {"thread_id": thread_id}}
        return Session.model_validate(start | {"model": self.agent.name})

    def update(self, session: Session, changes: Json, where: str = "session") -> Session:
        changes = {key: value for key, value in changes.items() if key not in SET_BY_SERVER}
        kind = {"type": changes.pop("type", None) or session.type}
        merged = _merge(session.model_dump(), changes) | kind
        wanted = validate(Session, merged, where)
        self._check(session, wanted, where)
        settled: Json = {"model": self.agent.name}
        settled |= self._overrides(session, wanted, changes.keys(), where)
        if self.agent.voice:
            settled["audio"] = {"output": {"voice": self.default_voice}}
        return validate(Session, _merge(wanted.model_dump(), settled), where)

    def owns_tool(self, name: str) -> bool:
        return any(name in agent.toolbox for agent in reachable(self.agent))

    def require_layer(self, param: str) -> None:
        if not (self.agent.client_layer or self.is_our_own):
            message = "This agent takes no instructions or tools from its clients."
        elif not (self.is_operator or self.may_add_layer):
            message = (
                "This client secret may not add instructions or tools. "
                "Mint it with them, or with antiphon.client_layer."
            )
        else:
            return
        raise ApiError("invalid_value", message, param)

    def _overrides(
        self, session: Session, wanted: Session, named: Collection[str], where: str
    ) -> Json:
        """A client may always repeat what is there, as SDKs do with every update."""
        if wanted.instructions not in ("", session.instructions):
            self.require_layer(f"{where}.instructions")
        if {tool.name for tool in wanted.tools} - {tool.name for tool in session.tools}:
            self.require_layer(f"{where}.tools")
        standing = session.operator_overrides
        if self.is_operator:
            fields = (name for name in OperatorOverrides.model_fields if name in named)
            standing = standing.model_copy(update={name: getattr(wanted, name) for name in fields})
        elif not self.may_add_layer:
            wanted = session
        tools = {tool.name: tool for tool in (*wanted.tools, *standing.tools)}
        return {
            "operator_overrides": standing,
            "instructions": wanted.instructions or standing.instructions,
            "tools": list(tools.values()),
        }

    def _check(self, session: Session, wanted: Session, where: str) -> None:
        def refuse(param: str, message: str) -> ApiError:
            return ApiError("invalid_value", message, f"{where}.{param}")

        if not names_no_agent(wanted.model) and wanted.model != self.agent.name:
            raise refuse("model", f"The agent of this call is {self.agent.name}; it cannot change.")
        if session.type == "transcription" != wanted.type:
            raise refuse("type", "A transcription session stays one.")
        if wanted.antiphon.thread_id != session.antiphon.thread_id:
            raise refuse("antiphon.thread_id", "The thread of a call cannot change.")
        if not self.agent.voice:
            check_voice(wanted.audio.output.voice, self.voices, f"{where}.audio.output.voice")
        choice, tools = wanted.tool_choice, (*wanted.tools, *session.operator_overrides.tools)
        if self.is_operator:
            tools = tuple(wanted.tools)
        if isinstance(choice, NamedTool) and choice.name not in {tool.name for tool in tools}:
            raise refuse("tool_choice", f"{choice.name!r} is not one of your tools.")


def check_voice(name: str | None, voices: Collection[str], param: str) -> None:
    if name not in voices and name not in OPENAI_VOICES:
        message = f"There is no voice {name!r:.80}. Voices: {', '.join(sorted(voices))}."
        raise ApiError("invalid_value", message, param)


def describe(session: Session, session_id: str, expires_at: int) -> Json:
    identity = {"id": session_id, "object": "realtime.session", "expires_at": expires_at}
    if session.type == "realtime":
        return identity | session.model_dump(mode="json")
    shown: Any = {"type": True, "audio": {"input"}, "include": True, "antiphon": True}
    identity["object"] = "realtime.transcription_session"
    return identity | session.model_dump(mode="json", include=shown)


def _merge(old: Any, new: Any) -> Any:
    """Omitted fields stay, unless an object changes its type."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if new.get("type") not in (None, old.get("type")):
        return new
    given = {k: v for k, v in new.items() if v is not None or k in SWITCHED_OFF_BY_NULL}
    return old | {key: _merge(old.get(key), value) for key, value in given.items()}


def call_options(rules: Rules, session: Session, notes: tuple[Message, ...]) -> CallOptions:
    transcription = session.audio.input.transcription or Transcription()
    languages = transcription.languages or []
    detection, answers = (
        _turn_detection(session.audio.input.turn_detection),
        session.type == "realtime",
    )
    return CallOptions(
        detection if answers else detection and replace(detection, create_response=False),
        tuple(filter(None, transcription.keywords or ())),
        transcription.language or (languages[0] if len(languages) == 1 else None),
        reply_options(rules, session, notes),
        answers,
        session.audio.input.format.encoding,
        session.audio.output.format.encoding,
        transcription.prompt or "",
    )


def reply_options(
    rules: Rules, session: Session, notes: tuple[Message, ...], *, is_aside: bool = False
) -> ReplyOptions:
    tools = {t.name: ToolSpec(t.name, t.description, t.parameters) for t in session.tools}
    choice, limit = session.tool_choice, session.max_output_tokens
    instructions = dict.fromkeys([session.operator_overrides.instructions, session.instructions])
    overrides = SessionOverrides(
        "\n\n".join(filter(None, instructions)),
        tuple(tools.values()),
        tools[choice.name] if isinstance(choice, NamedTool) else choice,
        notes,
        None if limit == "inf" else limit,
        is_aside,
        rules.is_our_own,
    )
    output = session.audio.output
    return ReplyOptions(
        overrides, session.output_modalities == ["audio"], output.voice, output.speed
    )


def _turn_detection(chosen: ServerVad | SemanticVad | None) -> TurnDetection | None:
    if not chosen:
        return None
    common = chosen.model_dump(
        include={"create_response", "interrupt_response", "threshold", "idle_timeout_ms"}
    )
    if isinstance(chosen, SemanticVad):
        eagerness = "medium" if chosen.eagerness == "auto" else chosen.eagerness
        return TurnDetection(eagerness=eagerness, **common)
    return TurnDetection(chosen.silence_duration_ms, pre_roll_ms=chosen.prefix_padding_ms, **common)
