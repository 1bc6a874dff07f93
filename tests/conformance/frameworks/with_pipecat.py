"""A stock Pipecat bot on `OpenAIRealtimeLLMService`, given only a URL and a key."""

import asyncio
import sys

from pipe import RATE, microphone, report
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.workers.runner import WorkerRunner


class Speaker(FrameProcessor):
    text = ""

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.TTSAudioRawFrame):
            report("audio")
        elif isinstance(frame, frames.TTSTextFrame):
            self.text += frame.text
        elif isinstance(frame, frames.LLMFullResponseEndFrame | frames.InterruptionFrame):
            if self.text:
                report("reply", self.text.strip())
            self.text = ""
        await self.push_frame(frame, direction)


async def get_weather(params):
    report("tool", params.arguments["city"])
    await params.result_callback("Sun.")


async def main(url, key):
    llm = OpenAIRealtimeLLMService(api_key=key, base_url=f"{url.replace('http', 'ws')}/v1/realtime")
    llm.register_function("get_weather", get_weather)
    weather = FunctionSchema("get_weather", "The weather.", {"city": {"type": "string"}}, ["city"])
    context = LLMContext([{"role": "system", "content": "Help."}], ToolsSchema([weather]))
    user, assistant = LLMContextAggregatorPair(context)
    rates = PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=RATE)
    worker = PipelineWorker(Pipeline([user, llm, Speaker(), assistant]), params=rates)

    @user.event_handler("on_user_turn_message_added")
    async def heard(_, message):
        report("transcript", message.content)

    @worker.event_handler("on_pipeline_error")
    async def failed(_, frame):
        report("error", frame.error)

    @worker.event_handler("on_pipeline_started")
    async def listen(*_):
        await worker.queue_frame(frames.LLMRunFrame())
        async for chunk in microphone():
            await worker.queue_frame(frames.InputAudioRawFrame(chunk, RATE, 1))
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


asyncio.run(main(*sys.argv[1:]))
