"""`antiphon talk`: a call from the terminal, by microphone or from a file."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Annotated

import typer

from antiphon_agents import AntiphonError, InputError
from antiphon_pipeline.audio.files import check_sound_name, save_sound
from antiphon_pipeline.audio.pcm import AudioSegment, join

from ..errors import Json
from .caller import RATE, CallEnded, Caller
from .dialling import Dialler, dialler
from .options import (
    AgentName,
    App,
    DatabaseUrl,
    DataDir,
    EngineName,
    Llm,
    LlmBaseUrl,
    Stt,
    Tts,
    Url,
    errors_in_one_line,
    settings_of,
)
from .scripted_caller import ScriptedCaller, read_sound
from .sound_card import SoundCard
from .terminal import note, printable

PATIENCE_SECONDS = 60
ECHO_SECONDS = 0.6
"""From the arrival of a sound until the room is rid of it."""
SPEAKERS = {"user": "You", "assistant": "Agent"}

Dialling = AbstractAsyncContextManager[Dialler]


def talk(
    context: typer.Context,
    app: App = None,
    agent: AgentName = None,
    url: Url = None,
    thread: Annotated[str | None, typer.Option(help="The id of a thread to continue.")] = None,
    file: Annotated[Path | None, typer.Option(help="A sound, in place of the microphone.")] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save the reply to --file.")] = None,
    microphone: Annotated[str | None, typer.Option(help="Its number, or part of its name.")] = None,
    speaker: Annotated[str | None, typer.Option(help="Its number, or part of its name.")] = None,
    half_duplex: Annotated[
        bool, typer.Option("--half-duplex", help="Do not listen while the agent speaks.")
    ] = False,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    stt: Stt = None,
    tts: Tts = None,
    engine: EngineName = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Speak with an agent, hands-free. Ctrl-C hangs up."""
    with errors_in_one_line(), suppress(KeyboardInterrupt):
        dialling = dialler(app, url, settings_of(context))
        if file:
            if out:
                check_sound_name(out)
            asyncio.run(_ask(dialling, agent, thread, read_sound(file), out))
        elif out:
            raise InputError("--out saves the reply to a sound. Give that with --file.")
        else:
            card = SoundCard(microphone, speaker)
            asyncio.run(_converse(dialling, agent, thread, card, half_duplex=half_duplex))


async def _ask(
    dialling: Dialling,
    agent: str | None,
    thread: str | None,
    question: AudioSegment,
    out: Path | None,
) -> None:
    async with (
        dialling as line,
        ScriptedCaller(PATIENCE_SECONDS).calling(line, agent, thread_id=thread) as actor,
    ):
        if actor.caller.is_being_answered:
            await actor.hear_out(after_a_line=False)
        take = actor.begin_take()
        await actor.play(question)
        await actor.hear_out(after_a_line=True)
        record = (await line.request("GET", f"api/v1/calls/{actor.caller.call_id}")).json()
    for message in record["transcript"]:
        _show(message["role"], message["content"])
    if take.errors or not take.answers:
        reason = "The agent did not answer." if take.was_noticed else "No speech was heard in it."
        raise AntiphonError(next(iter(take.errors), reason))
    if out:
        samples = join(chunk.samples for reply in take.answers for chunk in reply.sound)
        await asyncio.to_thread(save_sound, AudioSegment(samples, RATE), out)
    note(f"To continue: --thread {actor.caller.thread_id}")


async def _converse(
    dialling: Dialling, agent: str | None, thread: str | None, card: SoundCard, *, half_duplex: bool
) -> None:
    clock, deaf_until = asyncio.get_running_loop().time, 0.0

    def listen(event: Json) -> None:
        nonlocal deaf_until
        if sound := event.get("sound"):
            card.play(sound)
            deaf_until = (clock() + ECHO_SECONDS) * half_duplex
        elif event["type"] == "response.done" and event["response"]["status"] == "cancelled":
            card.clear()
        _report(event)

    async def pass_on_microphone(caller: Caller) -> None:
        while True:
            audio = await card.heard.get()
            is_deaf = clock() < deaf_until
            await caller.append(
                AudioSegment.silence(audio.seconds, audio.rate) if is_deaf else audio
            )

    async with dialling as line, line.call(agent, listen, thread_id=thread) as caller:
        with card.running():
            note(f"Speak now. Ctrl-C hangs up, and --thread {caller.thread_id} continues later.")
            passing_on = asyncio.create_task(pass_on_microphone(caller))
            try:
                await caller.until(passing_on.done)
            except CallEnded as ended:
                if ended.is_a_failure:
                    raise
                note(str(ended))
            finally:
                passing_on.cancel()


def _report(event: Json) -> None:
    match event["type"]:
        case "conversation.item.input_audio_transcription.completed":
            _show("user", event["transcript"])
        case "response.output_audio_transcript.done":
            _show("assistant", event["transcript"])
        case "antiphon.consultation.phase":
            note(f"(consulting: {event['phase']})")
        case "error":
            note(f"Error: {event['error']['message']}")


def _show(role: str, text: str) -> None:
    if text and role in SPEAKERS:
        typer.echo(f"{typer.style(SPEAKERS[role], bold=True)}: {printable(text)}")
