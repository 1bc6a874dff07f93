"""`init`, `doctor`, `talk`, `test` and `serve --reload`."""

import asyncio
import os
import socket
import sys
import threading
import wave
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from antiphon_agents import Agent, load_agents
from antiphon_gateway.cli import cli
from antiphon_gateway.gateway import Gateway
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import fake_speech, silence, speech, together
from tests.support.files import wav
from tests.support.relays import coturn, free_port
from tests.support.servers import KEY, Client, open_gateway, until

APP = "from tests.gateway.test_terminal import desk\nagent = desk()\n"
WORDS = ["hello", "weather", "story", "stop", "okay"]


def desk():
    async def forecast(city: str, days: int):
        return "Sun."

    def answer(request):
        if (last := request.messages[-1]).tool_result:
            return "It is sunny for two days."
        known = {"weather": calls("forecast", city="Paris", days=2), "story": "Once more. " * 7}
        return known.get(last.text, "Fine.")

    return Agent("desk", model=FakeModel(answer), tools=[forecast], greeting="Welcome.")


@pytest.fixture(autouse=True)
def whistling(monkeypatch):
    """The voice says a single known word as the transcriber hears it."""

    async def load(_):
        loaded = fake_speech()
        plain = loaded.default_voice.synthesize

        async def synthesize(text, *rest, **named):
            word = text.strip(". ")
            return speech(word) if word in WORDS else await plain(text, *rest, **named)

        loaded.default_voice.synthesize = synthesize
        return loaded

    monkeypatch.setattr(Gateway, "_load_speech", load)
    Path("app.py").write_text(APP)


def run(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    return result.exit_code, result.output


def test_init_writes_an_app_that_loads_and_overwrites_nothing():
    Path("my app").mkdir()
    Path("my app/.env").write_text("MINE=1")
    status, output = run("init", "my app")
    assert status == 0 and "cd 'my app'" in output and Path("my app/.env").read_text() == "MINE=1"
    assert load_agents("my app/antiphon.yaml")["support"].public.admits("http://localhost:8080")
    Path("my app/antiphon.yaml").unlink()
    assert run("init", "my app") == (
        1,
        "Error: my app/tools.py exists already. Name another folder.\n",
    )
    assert not Path("my app/antiphon.yaml").exists()


def test_the_doctor_passes_a_sound_setup_and_changes_no_database():
    status, output = run("doctor", "app.py", "--port", str(free_port()))
    assert status == 0 and "desk: forecast" in output and "fake:model answers" in output
    assert not Path(".antiphon/antiphon.db").stat().st_size


async def test_the_doctor_names_every_problem_and_its_fix():
    async with coturn("right") as relay:
        os.environ.update(ANTIPHON_API_KEY="short", ANTIPHON_PROT="1", GROQ_API_KEY="")
        os.environ.update(ANTIPHON_ICE_SERVERS=relay, ANTIPHON_TURN_SECRET="wrong")
        os.environ["ANTIPHON_WEBRTC_ADDRESSES"] = "203.0.113.7"
        with socket.create_server(("127.0.0.1", 0)) as taken:
            flags = ["--port", str(taken.getsockname()[1]), "--llm", "groq:m"]
            flags += ["--database-url", f"postgresql://me:hidden@127.0.0.1:{free_port()}/x"]
            status, output = await asyncio.to_thread(run, "doctor", *flags)
    fixes = ["mean 'ANTIPHON_PORT'", "16 characters", "--database-url", "--port"]
    fixes += ["PUBLIC_ADDRESS", "TURN_SECRET", "GROQ_API_KEY"]
    failures = [line for line in output.splitlines() if line.startswith("FAIL")]
    assert [fix in line for fix, line in zip(fixes, failures, strict=True)] == [True] * 7
    assert status == 1 and "hidden" not in output


def test_talk_answers_a_file_with_a_file():
    Path("question.wav").write_bytes(wav(together(speech("weather"), silence(1)).resampled(44_100)))
    status, output = run("talk", "app.py", "--file", "question.wav", "--out", "reply.wav")
    said = ["Agent: Welcome.", "You: weather", "Agent: It is sunny for two days."]
    assert (status, output.splitlines()[:3]) == (0, said)
    with wave.open("reply.wav") as reply:
        assert reply.getnframes() / reply.getframerate() == pytest.approx(6 * 0.3, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--file", "absent.wav"], "Cannot read absent.wav"),
        (["--file", "app.py"], "not a sound file"),
        (["--file", "quiet.wav", "--out", "reply.txt"], "should end in"),
        (["--file", "quiet.wav", "--agent", "nobody"], "no agent 'nobody'"),
        (["--file", "quiet.wav", "--out", "reply.wav"], "No speech"),
        (["--file", "quiet.wav", "--url", "localhost:99999"], "--url should be like"),
        (["--out", "reply.wav"], "--file"),
        ([], "the extra `microphone`"),
    ],
)
def test_talk_says_what_is_wrong(arguments, words, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    Path("quiet.wav").write_bytes(wav(silence(0.1)))
    status, output = run("talk", "app.py", *arguments)
    assert status == 1 and words in output and not Path("reply.wav").exists()


async def test_any_address_of_a_gateway_reaches_it_and_an_unsendable_key_is_named():
    Path("quiet.wav").write_bytes(wav(silence(0.1)))
    talk = ["talk", "--file", "quiet.wav", "--agent", "nobody", "--url"]
    async with open_gateway() as client:
        os.environ["ANTIPHON_API_KEY"] = KEY
        for url in (f"{client.url}/#key=k", f"{client.url.replace('http', 'ws')}/v1/realtime"):
            assert "no agent 'nobody'" in (await asyncio.to_thread(run, *talk, url))[1]
        os.environ["ANTIPHON_API_KEY"] = "clé"
        assert "plain ASCII" in (await asyncio.to_thread(run, *talk, client.url))[1]


async def test_talk_by_microphone_with_a_running_gateway(monkeypatch):
    spoken = together(silence(1.5), speech("hello")).resampled(48_000).samples.tobytes()
    played, over = bytearray(), threading.Event()

    class Stream:
        def __init__(self, blocksize, callback, **_):
            self.size, self.callback = blocksize * 2, callback

        def __enter__(self):
            threading.Thread(target=self.flow).start()

        def __exit__(self, *_):
            over.set()

        def flow(self):
            start = 0
            while not over.wait(0.02):
                self.step(start, start := start + self.size)

    class Input(Stream):
        def step(self, start, end):
            self.callback(spoken[start:end].ljust(self.size, b"\0"))

    class Output(Stream):
        def step(self, *_):
            self.callback(block := bytearray(self.size))
            played.extend(block)

    devices = {"RawInputStream": Input, "RawOutputStream": Output, "PortAudioError": OSError}
    library = SimpleNamespace(query_devices=lambda *_: {"default_samplerate": 48_000.0}, **devices)
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    os.environ["ANTIPHON_API_KEY"] = KEY
    async with open_gateway(desk()) as client:
        talking = asyncio.create_task(
            asyncio.to_thread(run, "talk", "--url", client.url, "--thread", "t")
        )
        thread = await client.gateway.runtime.threads.open("t")
        await until(lambda: "Fine." in [message.text for message in thread.messages])
        await client.request(
            "POST", f"/v1/realtime/calls/{next(iter(client.gateway.call_registry.calls))}/hangup"
        )
        status, output = await talking
    assert status == 0 and "You: hello\nAgent: Fine.\nThe other side hung up." in output
    assert np.count_nonzero(np.frombuffer(played, np.int16)) / 48_000 == pytest.approx(0.6, abs=0.1)


PASSING = """
app: ../app.py
scenarios:
  everything:
    steps:
      - expect: {says: welcome}
      - play: sounds\\weather.wav
        expect:
          heard: Weather
          tools: {forecast: {city: paris, days: 2}}
          says: [2 days, sunny]
          never_says: sun
          within_ms: 30000
      - say: story
      - say: okay
        interrupt_after: 0.7
        expect: {stops: no}
      - type: story
      - say: stop
        interrupt_after: 1
        expect: {says_any: [good, fine], never_tools: forecast}
"""
FAILING = """
scenarios:
  wrong:
    steps:
      - say: weather
        expect:
          heard: hello
          says: rain
          says_any: [snow, hail]
          never_says: sunny
          tools: [other, {forecast: {days: 3}}]
          never_tools: forecast
          within_ms: 1
      - say: hello
        interrupt_after: 20
  right:
    steps:
      - type: hello
"""


def test_scenarios_that_hold_pass():
    Path("checks/sounds").mkdir(parents=True)
    Path("checks/sounds/weather.wav").write_bytes(wav(speech("weather")))
    Path("checks/all.yaml").write_text(PASSING, "utf-8-sig", newline="\r\n")
    status, output = run("test", "checks/all.yaml")
    assert (status, output.count("  ok "), output.splitlines()[-1]) == (
        0,
        6,
        "1 passed, 0 failed.",
    ), output


def test_each_broken_expectation_is_named():
    Path("scenarios.yaml").write_text(FAILING)
    status, output = run("test", "scenarios.yaml", "app.py")
    assert [line.strip() for line in output.splitlines() if line.strip().startswith("It ")] == [
        "It did not hear 'hello'.",
        "It did not say 'rain'.",
        "It said none of: snow, hail.",
        "It said 'sunny'.",
        "It did not call other.",
        'It did not call forecast with {"days": "3"}.',
        "It called forecast.",
        "It did not begin to answer within 1 ms.",
        "It had finished before it could be interrupted.",
    ]
    assert (status, output.splitlines()[-1]) == (1, "1 passed, 1 failed.")


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (
            "[{say: a, expect: {sais: b}}]",
            "steps.0.expect.sais: There is no such key. Did you mean 'says'",
        ),
        ("[{say: a, type: b}]", "only one"),
        ("[{interrupt_after: 1}]", "Say what interrupts"),
        ("[{say: a, expect: {stops: no}}]", "interrupt_after"),
        ("[{say: a, expect: {never_says: '?'}}]", "no word"),
        ("[{play: absent.wav}]", "Cannot read absent.wav"),
        ("[]", "steps"),
    ],
)
def test_a_wrong_scenario_is_explained(steps, words):
    Path("scenarios.yaml").write_text(f"scenarios:\n  one:\n    steps: {steps}\n")
    status, output = run("test")
    assert status == 1 and words in output


async def test_reload_picks_up_edits_and_outlives_a_broken_one():
    async def serves(name):
        while b"ready" not in await process.stdout.readline():
            pass
        [model] = (await Client(f"http://127.0.0.1:{port}").request("GET", "/v1/models")).json()[
            "data"
        ]
        return model["id"] == name

    def write(name):
        Path("antiphon.yaml").write_text(f"agents:\n  {name}:\n    engine: bridge\n")

    write("first")
    Path(".env").write_text(
        f"ANTIPHON_API_KEY={KEY}\nANTIPHON_UPSTREAM_URL=ws://127.0.0.1:9/\nOPENAI_API_KEY=none"
    )
    command = [
        "-m",
        "antiphon_gateway",
        "serve",
        "antiphon.yaml",
        "--reload",
        "--port",
        str(port := free_port()),
    ]
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(sys.executable, *command, **pipes)
    try:
        async with asyncio.timeout(120):
            assert await serves("first")
            write("[")
            assert b"antiphon.yaml, line" in await process.stdout.readuntil(b"Waiting for an edit")
            write("second")
            assert await serves("second")
    finally:
        process.terminate()
        await process.communicate()
