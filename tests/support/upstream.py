"""A scripted Realtime server. It holds its client to OpenAI's documented order and limits."""

import asyncio
import base64
import json
import time
from contextlib import asynccontextmanager, suppress

import pydantic
import websockets
from openai.types.realtime import RealtimeClientEvent

from antiphon_agents import ToolCall
from antiphon_agents.messages import new_id
from antiphon_pipeline.audio.pcm import Decoder, Encoder, Encoding
from antiphon_pipeline.engines.bridge.reply import READ_OUT, RECITE
from antiphon_pipeline.speech.base import Hints

from .caller import SERVER_EVENT
from .fake_speech import WORD_SECONDS, Transcriber, hiss, together

UPSTREAM_KEY = "sk-upstream-key"
CLIENT_EVENT = pydantic.TypeAdapter(RealtimeClientEvent)
SILENCE_MS = 200
AUDIO_TOKENS_PER_SECOND = 20
HINT_FIELDS = {
    "gpt-transcribe": ("keywords", "prompt", "languages"),
    "gpt-realtime-whisper": ("language",),
}
USAGE = {
    "total_tokens": 50,
    "input_tokens": 30,
    "output_tokens": 20,
    "input_token_details": {"text_tokens": 18, "audio_tokens": 12, "cached_tokens": 4},
    "output_token_details": {"text_tokens": 5, "audio_tokens": 15},
}


class Refusal(Exception):
    def __init__(self, code, param=None):
        self.code, self.param = code, param


class OutOfTokens(Exception):
    pass


class Upstream:
    """Each answer is text, a tool call, an error, seconds to stall, or a list of these."""

    def __init__(self, answers):
        self.answers = list(answers) or ["Fine."]
        self.sessions, self.refusals, self.requests = [], [], []
        self.is_down, self.lifetime_seconds, self.url = False, 3600, ""
        self.commit_seconds, self.can_transcribe, self.lacks_voice = 0, True, "nova"
        self.transcript_seconds, self.sounds = 0.1, []
        self.ignores_turns = self.drops_at_responses = False
        self.recital = None
        """An answer in place of any fixed words."""
        self.deployments = None
        """As on Azure: the only names that a transcriber can have, each with its model."""

    @property
    def session(self):
        return self.sessions[-1]

    def answer(self, request):
        self.requests.append(request)
        if (instructions := request.get("instructions", "")).startswith(RECITE):
            return self.recital or [instructions.removeprefix(RECITE)]
        if instructions == READ_OUT:
            return self.recital or [request["input"][0]["content"][0]["text"]]
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return answer if isinstance(answer, list) else [answer]

    def admit(self, connection, request):
        if self.is_down:
            return connection.respond(503, "Down.")
        if request.headers.get("Authorization") != f"Bearer {UPSTREAM_KEY}":
            return connection.respond(401, "Wrong key.")
        return None

    async def serve(self, socket):
        self.sessions.append(session := Session(self, socket))
        with suppress(websockets.ConnectionClosed):
            await session.run()


@asynccontextmanager
async def open_upstream(*answers):
    upstream = Upstream(answers)
    options = {"process_request": upstream.admit, "max_size": 21 * 2**20}
    async with websockets.serve(upstream.serve, "127.0.0.1", 0, **options) as server:
        port = server.sockets[0].getsockname()[1]
        upstream.url = f"ws://127.0.0.1:{port}/v1/realtime?model=gpt-realtime-2.1"
        yield upstream
    assert not [code for code in upstream.refusals if code != "response_cancel_not_active"]


class Session:
    def __init__(self, upstream, socket):
        self.upstream, self.socket = upstream, socket
        pcm = {"format": Encoding.PCM.described}
        listening = {"turn_detection": {"type": "server_vad"}, "transcription": None}
        self.config = {
            "type": "realtime",
            "expires_at": round(time.time() + upstream.lifetime_seconds),
            "output_modalities": ["audio"],
            "audio": {"input": pcm | listening, "output": pcm | {"voice": "alloy"}},
        }
        self.items, self.received, self.heard, self.spoken = [], [], b"", b""
        self._audio_ms, self._buffer, self._responses = {}, [], {}
        self._clock_ms = self._quiet_ms = 0
        self._turn_id = None

    @property
    def conversation(self):
        return [(item.get("role", item["type"]), _words(item)) for item in self.items]

    def all(self, kind):
        return [event for event in self.received if event["type"] == kind]

    def drop(self):
        self.socket.transport.abort()

    async def expire(self):
        self._send_error(Refusal("session_expired"), None)
        await self.socket.close(1001)

    async def run(self):
        self.send("session.created", session=self.config)
        try:
            async for text in self.socket:
                self.received.append(event := json.loads(text))
                try:
                    CLIENT_EVENT.validate_python(_without_references(event))
                    await getattr(self, "_" + event["type"].rpartition(".")[2])(event)
                except (Refusal, pydantic.ValidationError) as error:
                    self.upstream.refusals.append(getattr(error, "code", str(error)))
                    self._send_error(error, event.get("event_id"))
        finally:
            for task, _ in self._responses.values():
                task.cancel()

    def send(self, kind, **fields):
        event = {"type": kind, "event_id": new_id("event"), **fields}
        SERVER_EVENT.validate_python(event)
        websockets.broadcast([self.socket], json.dumps(event))

    def _send_error(self, error, event_id):
        code, param = getattr(error, "code", "invalid_value"), getattr(error, "param", None)
        about = {"type": "invalid_request_error", "code": code, "message": code, "param": param}
        self.send("error", error=about | {"event_id": event_id})

    def _encoding(self, side):
        return Encoding(self.config["audio"][side]["format"]["type"])

    @property
    def _active(self):
        return next((key for key, (_, is_aside) in self._responses.items() if not is_aside), None)

    def _find(self, item_id):
        if not (item := next((item for item in self.items if item["id"] == item_id), None)):
            raise Refusal("item_not_found")
        return item

    def _add(self, item, index=None):
        self.items.insert(len(self.items) if index is None else index, item)
        self.send("conversation.item.added", item=item)

    async def _update(self, event):
        output, old = event["session"].get("audio", {}).get("output", {}), self.config["audio"]
        if output.get("voice") == self.upstream.lacks_voice:
            self._send_error(Refusal("invalid_value", "session.audio.output.voice"), None)
            return
        if self.spoken and output.get("voice") not in (None, old["output"]["voice"]):
            raise Refusal("cannot_update_voice", "session.audio.output.voice")
        if self._active and "speed" in output:
            raise Refusal("cannot_update_speed")
        if hints := event["session"].get("audio", {}).get("input", {}).get("transcription"):
            _check_transcription(hints, self.upstream.deployments)
        _merge(self.config, event["session"])
        self.send("session.updated", session=self.config)

    async def _append(self, event):
        self.heard += (data := base64.b64decode(event["audio"]))
        for chunk in Decoder(self._encoding("input")).decode(data).chunks(0.02):
            self._buffer.append(chunk)
            if detection := self.config["audio"]["input"]["turn_detection"]:
                await self._detect(chunk, detection)
            self._clock_ms += chunk.seconds * 1000

    async def _detect(self, chunk, detection):
        is_loud, now = chunk.waveform.std() > 0.01, round(self._clock_ms)
        self._quiet_ms = 0 if is_loud else self._quiet_ms + chunk.seconds * 1000
        if is_loud and not self._turn_id:
            self._turn_id, self._buffer = new_id("item"), [chunk]
            self.send(
                "input_audio_buffer.speech_started", item_id=self._turn_id, audio_start_ms=now
            )
            if self._active and detection.get("interrupt_response"):
                await self._cancel({})
        elif self._turn_id and self._quiet_ms >= SILENCE_MS:
            self.send("input_audio_buffer.speech_stopped", item_id=self._turn_id, audio_end_ms=now)
            await self._commit({})
            is_able = not (self._active or self.upstream.ignores_turns)
            if detection.get("create_response") and is_able:
                await self._respond({})

    async def _commit(self, event):
        if (seconds := sum(chunk.seconds for chunk in self._buffer)) < 0.0999:
            raise Refusal("input_audio_buffer_commit_empty")
        await asyncio.sleep(self.upstream.commit_seconds)
        words = await Transcriber(0).transcribe(together(*self._buffer), Hints(), 0)
        item_id, self._turn_id, self._buffer = self._turn_id or new_id("item"), None, []
        self.send("input_audio_buffer.committed", item_id=item_id)
        part = {"type": "input_audio", "transcript": words.text}
        self._add({"id": item_id, "type": "message", "role": "user", "content": [part]})
        if not self.upstream.can_transcribe:
            failed = "conversation.item.input_audio_transcription.failed"
            self.send(failed, item_id=item_id, content_index=0, error={"message": "No."})
        elif self.config["audio"]["input"]["transcription"]:
            done = "conversation.item.input_audio_transcription.completed"
            fields = {"item_id": item_id, "content_index": 0, "transcript": words.text}
            usage = {"type": "duration", "seconds": seconds}
            asyncio.get_running_loop().call_later(
                self.upstream.transcript_seconds, lambda: self.send(done, **fields, usage=usage)
            )

    async def _clear(self, event):
        self._turn_id, self._buffer = None, []
        self.send("input_audio_buffer.cleared")

    async def _create(self, event):
        if event["type"] == "response.create":
            await self._respond(event.get("response", {}))
            return
        item, previous = {"id": new_id("item")} | event["item"], event.get("previous_item_id")
        if max(len(item["id"]), len(item.get("call_id", ""))) > 32:
            raise Refusal("string_above_max_length")
        if any(other["id"] == item["id"] for other in self.items):
            raise Refusal("item_create_duplicate_item_id")
        known_calls = [other.get("call_id") for other in self.items]
        if item["type"] == "function_call_output" and item["call_id"] not in known_calls:
            raise Refusal("invalid_tool_call_id")
        index = {None: None, "root": 0}.get(previous, -1)
        self._add(item, self.items.index(self._find(previous)) + 1 if index == -1 else index)

    async def _delete(self, event):
        self.items.remove(self._find(event["item_id"]))
        self.send("conversation.item.deleted", item_id=event["item_id"])

    async def _truncate(self, event):
        if event["audio_end_ms"] > self._audio_ms.get(self._find(event["item_id"])["id"], -1):
            raise Refusal("invalid_value", "audio_end_ms")
        cut = {key: event[key] for key in ("item_id", "content_index", "audio_end_ms")}
        self.send("conversation.item.truncated", **cut)

    async def _cancel(self, event):
        if not (running := self._responses.get(event.get("response_id") or self._active)):
            raise Refusal("response_cancel_not_active")
        running[0].cancel()
        await asyncio.wait([running[0]])

    async def _respond(self, request):
        if not (is_aside := request.get("conversation") == "none") and self._active:
            raise Refusal("conversation_already_has_active_response")
        for item in request.get("input", []):
            item["type"] != "item_reference" or self._find(item["id"])
        response = {
            "id": new_id("resp"),
            "metadata": request.get("metadata"),
            "conversation_id": None if is_aside else "conv_1",
        }
        task = asyncio.create_task(self._write(response, request))
        self._responses[response["id"]] = task, is_aside
        await asyncio.sleep(0)

    async def _write(self, response, request):
        self.send("response.created", response=response | {"status": "in_progress"})
        if self.upstream.drops_at_responses:
            self.drop()
        self.upstream.sounds.append(dict(self.config["audio"]["output"]))
        outcome = {"status": "completed", "usage": USAGE}
        try:
            for part in self.upstream.answer(request):
                if isinstance(part, Exception):
                    error = {"type": "server_error", "code": str(part)}
                    outcome = {"status": "failed", "status_details": {"error": error}}
                elif isinstance(part, int | float):
                    await asyncio.sleep(part)
                else:
                    await self._write_item(response, request, part)
        except asyncio.CancelledError:
            outcome = {"status": "cancelled", "usage": USAGE}
        except OutOfTokens:
            details = {"type": "incomplete", "reason": "max_output_tokens"}
            outcome |= {"status": "incomplete", "status_details": details}
        del self._responses[response["id"]]
        self.send("response.done", response=response | outcome)

    async def _write_item(self, response, request, part):
        item = {"id": new_id("item"), "type": "message", "role": "assistant", "content": []}
        if isinstance(part, ToolCall):
            call = {"call_id": new_id("call"), "name": part.name, "arguments": part.arguments}
            item = {"id": item["id"], "type": "function_call", **call}
        place = {"response_id": response["id"], "output_index": 0}
        self.send("response.output_item.added", **place, item=item | {"status": "in_progress"})
        if response["conversation_id"]:
            self._add(item)
        if isinstance(part, str):
            is_spoken = (self.config | request)["output_modalities"] == ["audio"]
            kind, key = ("output_audio", "transcript") if is_spoken else ("output_text", "text")
            item["content"] = [{"type": kind, key: part}]
            limit = float((self.config | request).get("max_output_tokens", "inf"))
            place |= {"item_id": item["id"], "content_index": 0}
            await self._say(part, is_spoken, limit, place)
        self.send("response.output_item.done", **place, item=item | {"status": "completed"})

    async def _say(self, text, is_spoken, limit, place):
        """Ten times as fast as it plays. A word is one token, beside those of its audio."""
        encoder = Encoder(self._encoding("output"))
        for index, word in enumerate(text.split()):
            if (index + 1) * (1 + is_spoken * WORD_SECONDS * AUDIO_TOKENS_PER_SECOND) > limit:
                raise OutOfTokens
            kind = "output_audio_transcript" if is_spoken else "output_text"
            self.send(f"response.{kind}.delta", **place, delta=" " * bool(index) + word)
            if is_spoken:
                data = encoder.encode(hiss(WORD_SECONDS, index)) + encoder.flush()
                self.spoken += data
                self._audio_ms[place["item_id"]] = (index + 1) * WORD_SECONDS * 1000 + 0.5
                delta = base64.b64encode(data).decode()
                self.send("response.output_audio.delta", **place, delta=delta)
            await asyncio.sleep(WORD_SECONDS / 10)


def _check_transcription(fields, deployments):
    def refuse_if(is_wrong, field):
        if is_wrong:
            raise Refusal("invalid_value", f"session.audio.input.transcription.{field}")

    model = fields["model"] if deployments is None else deployments.get(fields["model"])
    refuse_if(not model, "model")
    for field in fields.keys() - {"model"}:
        refuse_if(field not in HINT_FIELDS.get(model, ("prompt", "language")), field)
    refuse_if(set("".join(fields.get("keywords", []))) & set("<>\r\n"), "keywords")
    refuse_if(len(fields.get("prompt", "")) > 1024, "prompt")


def _without_references(event):
    """OpenAI's guide has them in a response's input, but its SDK's types do not."""
    request = event.get("response", {})
    items = [item for item in request.get("input", []) if item["type"] != "item_reference"]
    return event | {"response": request | {"input": items}} if request else event


def _merge(old, new):
    for key, value in new.items():
        if key in ("audio", "input", "output"):
            _merge(old[key], value)
        else:
            old[key] = value


def _words(item):
    parts = (part.get("text") or part.get("transcript") for part in item.get("content", []))
    return item.get("name") or item.get("output") or " ".join(filter(None, parts))
