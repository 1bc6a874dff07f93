"""What a Realtime client may send. ITEM, CALL and RESPONSE stand for ids that a call gives out."""

import base64
import json

from hypothesis import strategies as st

from .inputs import ODD_CHARACTERS, mutated, one_of, some_of, spliced, unicode_texts

ITEM, CALL, RESPONSE = "<item>", "<call>", "<response>"
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)).decode()


def shaped(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), **fields})


def partly(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind)}, optional=fields)


WORDS = unicode_texts("Hello", " ", ".", "yes", most=4)
AUDIO = one_of(0, 2, 4800, 9600).map(lambda size: base64.b64encode(bytes(size)).decode())
ITEM_IDS = one_of(ITEM, ITEM, ITEM, "mine", "root")
FORMATS = one_of(*({"type": f"audio/{name}"} for name in ("pcm", "pcmu", "pcma")))
SWITCHES = {"create_response": st.booleans(), "interrupt_response": st.booleans()}
DETECTIONS = st.one_of(
    st.none(),
    partly("semantic_vad", eagerness=one_of("low", "high", "auto"), **SWITCHES),
    partly(
        "server_vad",
        threshold=one_of(0, 0.5, 1),
        prefix_padding_ms=one_of(0, 5000),
        silence_duration_ms=one_of(0, 200, 10_000),
        idle_timeout_ms=one_of(None, 1000),
        **SWITCHES,
    ),
)
INPUTS = some_of(
    turn_detection=DETECTIONS,
    format=FORMATS,
    transcription=st.none() | some_of(language=one_of("en", "de", ""), prompt=WORDS),
)
OUTPUTS = some_of(format=FORMATS, voice=one_of("deep", "alloy"), speed=one_of(0.25, 1.5))
REPLY_OPTIONS = {
    "instructions": WORDS,
    "output_modalities": one_of(["text"], ["audio"]),
    "tools": one_of([], [{"type": "function", "name": "paint", "parameters": {"type": "object"}}]),
    "tool_choice": one_of("auto", "none", "required", {"type": "function", "name": "paint"}),
    "max_output_tokens": one_of(1, "inf"),
}
SESSIONS = st.one_of(
    INPUTS.map(lambda given: {"audio": {"input": given}}),
    OUTPUTS.map(lambda given: {"audio": {"output": given}}),
    some_of(antiphon=some_of(events=st.booleans()), **REPLY_OPTIONS),
)
PARTS = st.one_of(
    shaped("input_text", text=WORDS),
    partly("input_audio", audio=AUDIO, transcript=WORDS),
    shaped("input_image", image_url=one_of(f"data:image/png;base64,{PNG}", "data:,", "data:,a")),
)
ITEMS = st.builds(
    dict.__or__,
    st.one_of(
        shaped(
            "message",
            role=one_of("user", "assistant", "system"),
            content=st.lists(PARTS, min_size=1, max_size=2),
        ),
        shaped(
            "function_call", name=one_of("paint"), call_id=one_of("ours", CALL), arguments=WORDS
        ),
        shaped("function_call_output", call_id=one_of(CALL, "ours"), output=WORDS),
    ),
    one_of({}, {}, {"id": "mine"}, {"id": ITEM}),
)
RESPONSES = some_of(
    conversation=one_of("auto", "none"),
    input=st.lists(ITEMS | shaped("item_reference", id=ITEM_IDS), max_size=2),
    metadata=some_of(topic=WORDS),
    audio=some_of(output=OUTPUTS),
    **REPLY_OPTIONS,
)
VALID = st.one_of(
    shaped("response.create"),
    shaped("response.create", response=RESPONSES),
    partly("response.cancel", response_id=one_of(RESPONSE)),
    shaped("session.update", session=SESSIONS),
    shaped("input_audio_buffer.append", audio=AUDIO),
    shaped("input_audio_buffer.commit"),
    one_of({"type": "input_audio_buffer.clear"}, {"type": "output_audio_buffer.clear"}),
    shaped("conversation.item.create", item=ITEMS, previous_item_id=st.none() | ITEM_IDS),
    shaped("conversation.item.retrieve", item_id=ITEM_IDS),
    shaped("conversation.item.delete", item_id=ITEM_IDS),
    shaped(
        "conversation.item.truncate",
        item_id=ITEM_IDS,
        content_index=st.just(0),
        audio_end_ms=one_of(0, 100, 450.5, 60_000),
    ),
)


@st.composite
def well_formed(draw):
    """A function, since Hypothesis would otherwise spell out all of the above in its messages."""
    return json.dumps(draw(VALID))


WELL_FORMED = well_formed()
MALFORMED = st.one_of(
    mutated(WELL_FORMED.map(json.loads)).map(json.dumps),
    spliced(WELL_FORMED.filter(lambda text: len(text) < 500), one_of(*'{}[],:"', *ODD_CHARACTERS)),
    one_of("", "[" * 5000, '{"type": 1e999}', b"{}"),
)
