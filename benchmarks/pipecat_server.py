"""Pipecat's stock cascade, with its models loaded once. It runs in an environment of its own."""

import argparse
from pathlib import Path

import onnxruntime
import uvicorn
from fastapi import FastAPI, WebSocket
from faster_whisper import WhisperModel
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import Frame, InputAudioRawFrame, InterruptionFrame, OutputAudioRawFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.serializers.base_serializer import FrameSerializer
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner
from piper import PiperVoice

INPUT_RATE, OUTPUT_RATE = 16_000, 24_000

parser = argparse.ArgumentParser()
for flag, kind in {"port": int, "threads": int, "whisper": str, "voice": Path, "llm": str}.items():
    parser.add_argument(f"--{flag}", type=kind, required=True)
arguments = parser.parse_args()

whisper = WhisperModel(arguments.whisper, "cpu", compute_type="int8", cpu_threads=arguments.threads)
voice = PiperVoice.load(arguments.voice)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = arguments.threads
voice.session = onnxruntime.InferenceSession(arguments.voice, options, ["CPUExecutionProvider"])
PiperVoice.load = lambda *_, **__: voice
app = FastAPI()


class SharedWhisper(WhisperSTTService):
    def _load(self) -> None:
        self._model = whisper


class RawAudio(FrameSerializer):
    async def serialize(self, frame: Frame) -> str | bytes | None:
        if isinstance(frame, OutputAudioRawFrame):
            return frame.audio
        return "clear" if isinstance(frame, InterruptionFrame) else None

    async def deserialize(self, data: str | bytes) -> Frame:
        return InputAudioRawFrame(data, INPUT_RATE, 1)


@app.get("/readyz")
async def readiness() -> None:
    return None


@app.websocket("/")
async def call(socket: WebSocket) -> None:
    await socket.accept()
    wire = FastAPIWebsocketParams(
        serializer=RawAudio(), audio_in_enabled=True, audio_out_enabled=True
    )
    transport = FastAPIWebsocketTransport(socket, wire)
    context = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    stages = [
        transport.input(),
        SharedWhisper(settings=WhisperSTTService.Settings(model=arguments.whisper)),
        context.user(),
        OpenAILLMService(api_key="none", base_url=arguments.llm),
        PiperTTSService(
            download_dir=arguments.voice.parent,
            settings=PiperTTSService.Settings(voice=arguments.voice.stem),
        ),
        transport.output(),
        context.assistant(),
    ]
    rates = PipelineParams(audio_in_sample_rate=INPUT_RATE, audio_out_sample_rate=OUTPUT_RATE)
    worker = PipelineWorker(Pipeline(stages), params=rates)

    @worker.event_handler("on_pipeline_started")
    async def announce(*_: object) -> None:
        await socket.send_text("started")

    @transport.event_handler("on_client_disconnected")
    async def end(*_: object) -> None:
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


logger.disable("pipecat")
uvicorn.run(app, host="127.0.0.1", port=arguments.port, log_level="warning")
