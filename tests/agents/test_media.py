"""Images and audio in messages, and the limits on fetching them."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from antiphon_agents import (
    Agent,
    Audio,
    Image,
    InputError,
    Message,
    create_model,
    fetch,
    transcribe,
)
from antiphon_agents.runtime import current_runtime
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import tone
from tests.support.files import PNG, PNG_URL, wav
from tests.support.provider import chat_text, open_provider
from tests.support.servers import serving

SOUND = wav(tone(440, 2))


@asynccontextmanager
async def website():
    """Yields its address, and the paths that were asked for."""

    async def endless(pause):
        while True:
            yield bytes(1 if pause else 2**20)
            await asyncio.sleep(pause)

    app, visits = FastAPI(), []

    @app.get("/{path}")
    async def page(path: str):
        visits.append(path)
        return {
            "picture": lambda: Response(PNG),
            "sound": lambda: Response(SOUND),
            "moved": lambda: RedirectResponse("/picture"),
            "circle": lambda: RedirectResponse("/circle"),
            "huge": lambda: StreamingResponse(endless(0)),
            "slow": lambda: StreamingResponse(endless(0.05)),
        }.get(path, lambda: Response(status_code=404))()

    async with serving(app) as url:
        yield url, visits


@pytest.fixture
async def transcribed():
    async def transcriber(samples):
        seconds.append(round(len(samples) / 16_000))
        return "A beep."

    seconds = []
    current_runtime().transcriber = transcriber
    return seconds


async def test_an_image_is_kept_in_the_thread_wherever_it_came_from():
    Path("a picture.dat").write_bytes(PNG)
    agent = Agent("a", model=FakeModel(), allow_private_urls=True)
    async with website() as (url, _):
        for source in (PNG, PNG_URL, bytearray(PNG), Path("a picture.dat"), f"{url}/moved"):
            reply = await agent.run(["What is it?", Image(source)])
            assert reply.thread.messages[0].content[1] == Image(PNG_URL)


async def test_audio_is_transcribed_once_for_a_model_that_cannot_hear(transcribed):
    Path("beep.wav").write_bytes(SOUND)
    model = FakeModel()
    agent = Agent("a", model=model, allow_private_urls=True)
    async with website() as (url, _):
        for source in (SOUND, Path("beep.wav"), f"{url}/sound"):
            await agent.run(Audio(source), thread="t")
    assert [text for role, text in model.shown() if role == "user"] == ["A beep."] * 3
    assert transcribed == [2, 2, 2]


async def test_a_model_that_hears_gets_the_audio_itself(transcribed):
    async with open_provider(chat_text("A beep.")) as provider:
        model = create_model("compatible:qwen2-audio", provider.url)
        await Agent("a", model=model).run(Audio(SOUND))
    assert "input_audio" in json.dumps(provider.bodies[0])
    assert transcribed == []


async def test_unreadable_audio_does_not_spoil_the_thread():
    agent = Agent("a", model=FakeModel())
    with pytest.raises(InputError, match="not a sound file"):
        await agent.run(["Listen.", Audio(b"nonsense")], thread="t")
    assert (await agent.run("Hello", thread="t")).text == "Fine."


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"", "PNG, JPEG"),
        (b"<html>", "PNG, JPEG"),
        (Path("missing.png"), "Cannot read missing.png"),
        ("data:image/png;base64,A", "valid data: URL"),
        ("ftp://127.0.0.1/a.png", "http, https or data"),
        (None, "use pathlib.Path"),
        (Path(PNG_URL), "Cannot read data:"),
        (PNG + bytes(25 * 2**20), "25 MiB"),
    ],
    ids=lambda value: ascii(value)[:20],
)
async def test_a_bad_image_is_explained(source, words):
    with pytest.raises(InputError, match=words):
        await Agent("a", model=FakeModel()).run(Image(source))


@pytest.mark.parametrize("form", ["{name}", "{whole}", "~/{name}", "file://{whole}", " {name}"])
async def test_text_never_opens_a_file(form, transcribed, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    agent = Agent("a", model=FakeModel(), allow_private_urls=True)
    uses = [
        (PNG, lambda text: agent.run(Image(text))),
        (SOUND, lambda text: agent.run(Message.of("user", Audio(text)))),
        (SOUND, transcribe),
    ]
    for content, use in uses:
        (file := Path("private")).write_bytes(content)
        with pytest.raises(InputError, match=r"use pathlib\.Path"):
            await use(form.format(name=file, whole=file.resolve()))
    assert not transcribed


async def test_text_in_a_stored_message_or_from_a_tool_opens_no_file(transcribed):
    def show(file: str):
        return Image(file)

    Path("private.wav").write_bytes(SOUND)
    Path("private.png").write_bytes(PNG)
    agent = Agent("a", tools=[show], model=FakeModel(calls("show", file="private.png"), "No."))
    thread = await agent.thread("t")
    thread.add(Message.of("user", Audio("private.wav")))
    await thread.save()
    with pytest.raises(InputError, match=r"use pathlib\.Path"):
        await agent.run("Well?", thread="t")
    reply = await agent.run("Show it.", thread="t")
    assert (reply.text, reply.images, transcribed) == ("No.", (), [])


async def test_a_tool_shows_the_user_an_image():
    def chart():
        return ["Sales are up.", Image(PNG)]

    agent = Agent("a", tools=[chart], model=FakeModel(calls("chart"), "Look."))
    events = [event async for event in agent.stream("Go")]
    assert Image(PNG_URL) in events
    assert events[-1].images == (Image(PNG_URL),)


async def test_a_private_address_is_not_contacted():
    async with website() as (url, visits):
        for address in (url, url.replace("127.0.0.1", "localhost")):
            with pytest.raises(InputError, match="private address"):
                await transcribe(f"{address}/sound")
    assert visits == []


async def test_a_redirect_is_checked_like_the_first_address(monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr(fetch, "is_public", lambda _: next(verdicts))
    async with website() as (url, visits):
        with pytest.raises(InputError, match="private address"):
            await Agent("a", model=FakeModel()).run(Image(f"{url}/moved"))
    assert visits == ["moved"]


def test_private_addresses_are_known_in_every_form():
    private = "10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fd00::1 fe80::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not any(map(fetch.is_public, f"{private} {wrapped}".split()))
    assert all(map(fetch.is_public, ["93.184.215.14", "2606:2800:21f::1"]))


@pytest.mark.parametrize(
    ("path", "words"),
    [("huge", "larger than"), ("slow", "more than 1 s"), ("circle", "redirects"), ("no", "404")],
)
async def test_a_fetch_has_limits(path, words, monkeypatch):
    if path == "slow":
        monkeypatch.setattr(fetch, "DEADLINE_SECONDS", 1)
    async with website() as (url, _):
        with pytest.raises(InputError, match=words):
            await transcribe(f"{url}/{path}", allow_private_urls=True)
