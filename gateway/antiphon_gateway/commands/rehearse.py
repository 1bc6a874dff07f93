"""`antiphon test`: a simulated caller goes through the scenarios of a file."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from antiphon_agents import ConfigError
from antiphon_agents.config.yaml_file import read_yaml
from antiphon_agents.environment import user_path
from antiphon_agents.errors import suggest
from antiphon_pipeline.audio.pcm import AudioSegment, Decoder, Encoding

from ..errors import Json
from .caller import CallEnded
from .dialling import Dialler, dialler
from .options import (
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
from .scenarios import Scenario, Scenarios, ScenarioStep, words_of
from .scripted_caller import Observation, ScriptedCaller, read_sound
from .terminal import printable


def rehearse(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The scenarios.")] = Path("scenarios.yaml"),
    app: App = None,
    url: Url = None,
    only: Annotated[str | None, typer.Option(help="The name of one scenario.")] = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    stt: Stt = None,
    tts: Tts = None,
    engine: EngineName = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Have a simulated caller try your agent, and check its words, tool calls and latency."""
    with errors_in_one_line():
        if not file.is_file():
            raise ConfigError(f"There is no file {file}. `antiphon init` writes an example.")
        settings, written = settings_of(context), read_yaml(file, Scenarios)
        if only and only not in written.scenarios:
            raise ConfigError(f"There is no scenario {only!r}. {suggest(only, written.scenarios)}")
        chosen = {name: each for name, each in written.scenarios.items() if only in (None, name)}
        played = {step.play for each in chosen.values() for step in each.steps if step.play}
        sounds = {name: read_sound(_beside(file, name)) for name in played}
        app = app or (_beside(file, written.app) if written.app else None)
        failed = asyncio.run(_run_all(dialler(app, url, settings), chosen, sounds))
    typer.secho(f"{len(chosen) - failed} passed, {failed} failed.", fg="red" if failed else "green")
    raise typer.Exit(1 if failed else 0)


def _beside(file: Path, written: str) -> Path:
    return file.parent / user_path(written.strip().replace("\\", "/"))


async def _run_all(
    dialling: AbstractAsyncContextManager[Dialler],
    scenarios: dict[str, Scenario],
    sounds: dict[str, AudioSegment],
) -> int:
    """How many failed. They run one at a time, so that each latency is that of a single call."""
    failed = 0
    async with dialling as line:
        for name, scenario in scenarios.items():
            typer.secho(printable(name), bold=True)
            failed += not await _run(line, scenario, sounds)
            typer.echo()
    return failed


async def _run(line: Dialler, scenario: Scenario, sounds: dict[str, AudioSegment]) -> bool:
    steps, takes = scenario.steps, list[Observation]()
    lines = [await _sound_of(step, scenario, line, sounds) for step in steps]
    async with ScriptedCaller(scenario.timeout).calling(
        line, scenario.agent, state=scenario.state
    ) as actor:
        try:
            await _perform(actor, steps, lines, takes)
        except CallEnded as ended:
            actor.take.errors.append(str(ended))
        record = (await line.request("GET", f"api/v1/calls/{actor.caller.call_id}")).json()
    by_take = _by_take(record["transcript"], takes)
    verdicts = [_report(*each) for each in zip(steps, takes, by_take, strict=False)]
    if has_passed := all(verdicts) and len(takes) == len(steps):
        await line.request("DELETE", f"api/v1/threads/{quote(actor.caller.thread_id)}")
    else:
        typer.echo(f"  The console has this call at #/calls/{actor.caller.call_id}")
    return has_passed


async def _sound_of(
    step: ScenarioStep, scenario: Scenario, line: Dialler, sounds: dict[str, AudioSegment]
) -> AudioSegment | None:
    if not step.say:
        return sounds.get(step.play or "")
    wish = {"input": step.say, "voice": scenario.voice, "response_format": "pcm"}
    return Decoder(Encoding.PCM).decode(
        (await line.request("POST", "v1/audio/speech", wish)).content
    )


async def _perform(
    actor: ScriptedCaller,
    steps: Sequence[ScenarioStep],
    lines: Sequence[AudioSegment | None],
    takes: list[Observation],
) -> None:
    """A step with no line waits for the agent to speak. As the first, it is about the greeting."""

    async def listen(before: ScenarioStep | None, *, after_a_line: bool) -> None:
        if before and before.interrupt_after is not None:
            await actor.hear_for(before.interrupt_after)
        else:
            await actor.hear_out(after_a_line=after_a_line)

    if steps[0].line and actor.caller.is_being_answered:
        await listen(steps[0], after_a_line=False)
    for step, sound, following in zip(steps, lines, [*steps[1:], None], strict=True):
        takes.append(actor.begin_take() if takes or step.line else actor.take)
        if sound:
            await actor.play(sound)
        elif step.type:
            await actor.write(step.type)
        await listen(following, after_a_line=bool(step.line))


def _by_take(transcript: Sequence[Json], takes: Sequence[Observation]) -> list[list[Json]]:
    """A client never sees the agent's tool calls, so each goes with the message before it."""
    sorted_out, current = [list[Json]() for _ in takes], list[Json]()
    for message in transcript:
        owners = (
            own for own, t in zip(sorted_out, takes, strict=True) if message["id"] in t.item_ids
        )
        (current := next(owners, current)).append(message)
    return sorted_out


def _report(step: ScenarioStep, take: Observation, messages: Sequence[Json]) -> bool:
    faults = list(step.faults(take, messages))
    mark = typer.style("FAIL", fg="red") if faults else typer.style("ok  ", fg="green")
    latency = f" ({take.latency_ms} ms)" if step.line and take.latency_ms is not None else ""
    typer.echo(f"  {mark} {printable(step.line or '(listens)')}{latency}")
    calls = (message["toolCall"] for message in messages if "toolCall" in message)
    details = [
        *[f"heard: {words_of('user', messages)}"] * bool(faults and (step.say or step.play)),
        *(f"tool:  {call['name']}({' '.join(call['arguments'].split())})" for call in calls),
        f"said:  {words_of('assistant', messages)}",
    ]
    for text in details:
        typer.secho(f"       {printable(text)}", dim=True)
    for text in faults:
        typer.secho(f"       {printable(text)}", fg="red")
    return not faults
