"""Recordings of real callers, listed in a folder's manifest.jsonl."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av

from antiphon_pipeline.audio.pcm import AudioSegment, join

RATE = 24_000


@dataclass(frozen=True)
class Pause:
    start: float
    end: float
    text_before: str | None


@dataclass(frozen=True)
class Clip:
    file: Path
    set: str
    kind: str
    language: str | None
    text: str | None
    last_sound: float | None
    pauses: tuple[Pause, ...]

    @property
    def name(self) -> str:
        return self.file.stem

    @cached_property
    def audio(self) -> AudioSegment:
        resampler = av.AudioResampler("s16", "mono", RATE)
        with av.open(self.file) as container:
            frames = [out for f in container.decode(audio=0) for out in resampler.resample(f)]
        return AudioSegment(join(frame.to_ndarray()[0] for frame in frames), RATE)


def read_clips(folder: Path) -> list[Clip]:
    lines = (folder / "manifest.jsonl").read_text("utf-8-sig").splitlines()
    return [
        Clip(
            folder / row["file"],
            row["set"],
            row["kind"],
            row.get("language"),
            row.get("text"),
            row.get("last_sound_s"),
            tuple(
                Pause(p["start_s"], p["end_s"], p.get("text_before")) for p in row.get("pauses", [])
            ),
        )
        for row in map(json.loads, filter(str.strip, lines))
    ]
