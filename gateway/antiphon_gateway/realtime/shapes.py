"""The session object and its parts, as the protocol writes them."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from antiphon_agents.tools.function import NAME_PATTERN
from antiphon_pipeline.audio.pcm import Encoding

from ..errors import Json

Id = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]+$")]


def _voice_name(voice: Any) -> Any:
    return voice.get("id", voice) if isinstance(voice, dict) else voice


VoiceName = Annotated[str, pydantic.BeforeValidator(_voice_name)]


def refused(what: str) -> Any:
    """For a field that exists in the protocol, and that must be left empty here."""

    def check(value: Any) -> Any:
        if value:
            raise ValueError(f"this server does not support {what}")
        return None

    return pydantic.BeforeValidator(check)


class Shape(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, data: Any) -> Any:
        """SDKs send null for what they leave unset. Where null switches a thing off, it stays."""
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None or k in SWITCHED_OFF_BY_NULL}

    @pydantic.model_serializer(mode="wrap")
    def _leave_out_unset(self, write: pydantic.SerializerFunctionWrapHandler) -> Json:
        """Some clients cannot read a null where OpenAI leaves the field out."""
        return {k: v for k, v in write(self).items() if v is not None or k in SWITCHED_OFF_BY_NULL}


SWITCHED_OFF_BY_NULL = {
    "turn_detection",
    "transcription",
    "noise_reduction",
    "tracing",
    "idle_timeout_ms",
}


class Format(Shape):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int | None = None

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.type)

    @pydantic.field_validator("rate")
    @classmethod
    def _check_rate(cls, rate: int, info: pydantic.ValidationInfo) -> int:
        if (kind := info.data.get("type")) and rate != Encoding(kind).rate:
            raise ValueError(f"{kind} is always at {Encoding(kind).rate} Hz")
        return rate

    @pydantic.model_serializer
    def _leave_out_unset(self) -> Json:  # type: ignore[override]
        return self.encoding.described


class ServerVad(Shape):
    type: Literal["server_vad"]
    threshold: float = Field(0.5, ge=0, le=1)
    prefix_padding_ms: int = Field(300, ge=0, le=5000)
    silence_duration_ms: int = Field(500, ge=0, le=10_000)
    idle_timeout_ms: int | None = Field(None, ge=1000, le=3_600_000)
    create_response: bool = True
    interrupt_response: bool = True


class SemanticVad(Shape):
    type: Literal["semantic_vad"]
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"
    create_response: bool = True
    interrupt_response: bool = True


class Transcription(Shape):
    model: str | None = None
    prompt: str | None = None
    keywords: list[str] | None = None
    language: str | None = None
    languages: list[str] | None = None
    delay: Literal["minimal", "low", "medium", "high", "xhigh"] | None = None


class NoiseReduction(Shape):
    type: Literal["near_field", "far_field"] | None = None
    strength: float | None = None


class AudioInput(Shape):
    format: Format = Format()
    noise_reduction: NoiseReduction | None = None
    transcription: Transcription | None = Transcription()
    turn_detection: Annotated[ServerVad | SemanticVad, Field(discriminator="type")] | None = (
        SemanticVad(type="semantic_vad")
    )


class AudioOutput(Shape):
    format: Format = Format()
    voice: VoiceName | None = None
    speed: float = Field(1.0, ge=0.25, le=1.5)


class SessionAudio(Shape):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class FunctionTool(Shape):
    type: Literal["function"] = "function"
    name: str = Field(pattern=NAME_PATTERN)
    description: str = ""
    parameters: Json = {"type": "object", "properties": {}}
    strict: bool | None = Field(None, exclude=True)


class NamedTool(Shape):
    type: Literal["function"]
    name: str


class Additions(Shape):
    """Ours, under the `antiphon` key."""

    thread_id: Id | None = None
    events: bool = False


class OperatorOverrides(Shape):
    """What the operator's side has set, by minting or with a key. A caller cannot take it away."""

    instructions: str = ""
    tools: list[FunctionTool] = []


class Session(Shape):
    type: Literal["realtime", "transcription"] = "realtime"
    model: str | None = None
    instructions: str = ""
    output_modalities: list[Literal["audio", "text"]] = Field(["audio"], min_length=1, max_length=1)
    max_output_tokens: Annotated[int, Field(ge=1, le=4096)] | Literal["inf"] = "inf"
    audio: SessionAudio = SessionAudio()
    tools: list[FunctionTool] = Field([], max_length=128)
    tool_choice: Literal["auto", "none", "required"] | NamedTool = "auto"
    parallel_tool_calls: bool | None = None
    reasoning: Json | None = None
    truncation: Literal["auto", "disabled"] | Json = "auto"
    tracing: Literal["auto"] | Json | None = None
    include: Annotated[None, refused("log probabilities")] = None
    prompt: Annotated[None, refused("stored prompts")] = None
    antiphon: Additions = Additions()
    operator_overrides: OperatorOverrides = Field(OperatorOverrides(), exclude=True)

    @pydantic.field_validator("tools")
    @classmethod
    def _check_names(cls, tools: list[FunctionTool]) -> list[FunctionTool]:
        if len({tool.name for tool in tools}) < len(tools):
            raise ValueError("two tools have the same name")
        return tools
