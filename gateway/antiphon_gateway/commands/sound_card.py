"""This machine's microphone and speaker."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from antiphon_agents import ConfigError
from antiphon_agents.errors import first_line
from antiphon_agents.extras import import_extra
from antiphon_pipeline.audio.pcm import AudioSegment, Resampler

BLOCK_SECONDS = 0.02
MOST_WAITING_BLOCKS = 500


class SoundCard:
    """Each device runs at its own rate, since not all take ours."""

    def __init__(self, microphone: str | None, speaker: str | None) -> None:
        self._library = library = _sounddevice()
        self._devices = {"input": _as_device(microphone), "output": _as_device(speaker)}
        with self._naming_devices():
            self._rates = {
                kind: round(library.query_devices(device, kind)["default_samplerate"])
                for kind, device in self._devices.items()
            }
        self.heard: asyncio.Queue[AudioSegment] = asyncio.Queue(MOST_WAITING_BLOCKS)
        self._resampler = Resampler(self._rates["output"])
        self._unplayed, self._lock = bytearray(), threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def capture(data: Any, *_: object) -> None:
            audio = AudioSegment(np.frombuffer(bytes(data), np.int16), self._rates["input"])
            loop.call_soon_threadsafe(self._keep, audio)

        with ExitStack() as streams:
            with self._naming_devices():
                streams.enter_context(
                    self._library.RawInputStream(**self._of("input"), callback=capture)
                )
                streams.enter_context(
                    self._library.RawOutputStream(**self._of("output"), callback=self._fill)
                )
            yield

    def play(self, audio: AudioSegment) -> None:
        data = self._resampler.feed(audio).samples.tobytes()
        with self._lock:
            self._unplayed += data

    def clear(self) -> None:
        with self._lock:
            self._unplayed.clear()

    def _of(self, kind: str) -> dict[str, Any]:
        rate, plain = self._rates[kind], {"channels": 1, "dtype": "int16", "latency": "low"}
        size = {"samplerate": rate, "blocksize": round(rate * BLOCK_SECONDS)}
        return {"device": self._devices[kind], **plain, **size}

    def _keep(self, audio: AudioSegment) -> None:
        with suppress(asyncio.QueueFull):
            self.heard.put_nowait(audio)

    def _fill(self, output: Any, *_: object) -> None:
        with self._lock:
            output[:] = bytes(self._unplayed[: len(output)]).ljust(len(output), b"\0")
            del self._unplayed[: len(output)]

    @contextmanager
    def _naming_devices(self) -> Iterator[None]:
        try:
            yield
        except (self._library.PortAudioError, ValueError) as error:
            listing = str(self._library.query_devices())
            choices = f"Choose with --microphone and --speaker:\n{listing}"
            advice = choices if listing else "There is none here. Use --file instead."
            raise ConfigError(
                f"Cannot use the sound device ({first_line(error)}). {advice}"
            ) from None


def _as_device(given: str | None) -> str | int | None:
    return int(given) if given and given.isdecimal() else given


def _sounddevice() -> Any:
    try:
        return import_extra("sounddevice", "microphone", "A microphone")
    except OSError:
        raise ConfigError("A microphone needs PortAudio: apt install libportaudio2") from None
