"""The results as a Markdown table and a plot."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .clips import Clip
from .scenes import PATIENCE_SECONDS, Turn
from .suite import Results
from .words import word_errors, words

Row = tuple[str, str, str, bool | None]
"""A measure, its result, its target, and whether that is met."""

VARIANTS = {"webrtc": "WebRTC", "embedded": "Embedded model", "smart turn": "With Smart Turn"}
PLOTTED = {"antiphon": "Antiphon", "pipecat": "Pipecat", **VARIANTS, "8 calls": "8 calls at once"}


def table(results: Results, clips: Mapping[str, Clip]) -> str:
    rows = [*_latency(results, clips), *_turn_taking(results, clips), *_load(results)]
    marks = {True: "met", False: "**missed**", None: ""}
    lines = [
        f"| {name} | {result} | {target} | {marks[met]} |" for name, result, target, met in rows
    ]
    return "\n".join(["| Measure | Result | Target | |", "|---|---|---|---|", *lines])


def plot(results: Results, file: Path) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, label in PLOTTED.items():
        if turns := results.turns.get(name):
            axes.ecdf(_milliseconds(turns), label=label, linewidth=1 if name in VARIANTS else 2.5)
    axes.set(xlabel="Silence before the answer (ms)", ylabel="Share of turns", xlim=(0, None))
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend()
    figure.savefig(file)


def _latency(results: Results, clips: Mapping[str, Clip]) -> Iterator[Row]:
    if not (ours := results.turns.get("antiphon")):
        return
    theirs = results.turns["pipecat"]
    for name, percent, target in (("median", 50, 0.40), ("p90", 90, 0.45)):
        a, b = _percentile(ours, percent), _percentile(theirs, percent)
        result = f"{a} ms; Pipecat {b} ms; {a / b:.2f}x"
        yield f"Latency, {name} of {len(ours)}", result, f"{target:.2f}x", a / b <= target
    a, b = _error_percent(ours, clips), _error_percent(theirs, clips)
    yield "Word errors", f"{a:.1f}%; Pipecat {b:.1f}%", "1 point above", a <= b + 1
    a, b = (sum(bool(turn.early_at) for turn in turns) for turns in (ours, theirs))
    yield "Of these turns, talked over", f"{a}; Pipecat {b}", "", None
    a, b = (np.mean([turn.model_calls for turn in turns]) for turns in (ours, theirs))
    yield "Model calls per turn", f"{a:.1f}; Pipecat {b:.1f}", "", None
    timed = [turn for turn in ours if turn.stages_ms and turn.latency]
    stages = (f"{s} {np.median([t.stages_ms[s] for t in timed]):.0f}" for s in timed[0].stages_ms)
    yield "Stages, median ms", ", ".join(stages), "", None
    off = np.median([abs(sum(t.stages_ms.values()) - t.latency * 1000) for t in timed])
    yield "Sum of stages against the caller's clock", f"{off:.0f} ms apart, median", "", None


def _turn_taking(results: Results, clips: Mapping[str, Clip]) -> Iterator[Row]:
    turns, figures = results.turns, results.figures
    if short := turns.get("one word"):
        answered, median = sum(t.latency is not None for t in short), _percentile(short, 50)
        as_quick = median <= _percentile(turns.get("antiphon", short), 50)
        result = f"{answered} of {len(short)} answered; median {median} ms"
        yield (
            "One-word turns",
            result,
            "95%, as quickly",
            answered >= 0.95 * len(short) and as_quick,
        )
    if paused := turns.get("paused"):
        early = [turn for turn in paused if turn.early_at]
        recovered = sum(t.answers == 1 and _has_all_words(t, clips[t.clip]) for t in early)
        result = f"{len(early)} of {len(paused)}; {recovered} of them recovered"
        met = len(early) <= len(paused) / 4 and recovered == len(early)
        yield "Paused turns talked over", result, "25%, all recover", met
        places = [_words_before(clips[t.clip], at) for t in early for at in t.early_at]
        yield "Talked over after", "; ".join(places), "whole sentences", None
    if noises := figures.get("noise answered"):
        yield "Noises answered", f"{sum(noises):.0f} of {len(noises)}", "none", not any(noises)
    if stops := figures.get("barge-in"):
        result = f"median {np.median(stops) * 1000:.0f} ms, longest {max(stops) * 1000:.0f} ms"
        yield f"Barge-in, {len(stops)} tries", result, "250 ms", max(stops) <= 0.25
    for name, label in VARIANTS.items():
        if name in turns:
            result = (
                f"median {_percentile(turns[name], 50)} ms, p90 {_percentile(turns[name], 90)} ms"
            )
            yield f"{label}, {len(turns[name])} turns", result, "", None
    if paused := turns.get("smart turn paused"):
        result = f"{sum(bool(turn.early_at) for turn in paused)} of {len(paused)}"
        yield "With Smart Turn, paused turns talked over", result, "", None


def _load(results: Results) -> Iterator[Row]:
    turns, figures = results.turns, results.figures
    if busy := turns.get("8 calls"):
        p90, theirs = _percentile(busy, 90), turns.get("pipecat")
        result = f"p90 {p90} ms, median {_percentile(busy, 50)} ms"
        met = p90 < _percentile(theirs, 50) if theirs else None
        yield f"8 conversations, {len(busy)} turns", result, "p90 below Pipecat's median", met
        gaps = ", ".join(f"{gap * 1000:.0f} ms" for gap in figures["gaps"])
        yield "Their gaps in playout", gaps or "none", "none", not gaps
        for name in ("beside speech", "beside noise"):
            a, b = _percentile(turns[name], 50), _percentile(turns["alone"], 50)
            result = f"{a} ms; alone {b} ms; {a / b:.2f}x"
            yield f"A clean call {name} on four others", result, "1.5x", a / b <= 1.5
    for megabytes in figures.get("megabytes", []):
        yield "Memory per extra call", f"{megabytes:.1f} MB", "10 MB", megabytes < 10


def _milliseconds(turns: Sequence[Turn]) -> list[float]:
    """A turn with no answer counts as the whole time that the caller waited."""
    return [(turn.latency or PATIENCE_SECONDS) * 1000 for turn in turns]


def _percentile(turns: Sequence[Turn], percent: int) -> int:
    return round(np.percentile(_milliseconds(turns), percent))


def _error_percent(turns: Sequence[Turn], clips: Mapping[str, Clip]) -> float:
    pairs = [(text, turn.transcript) for turn in turns if (text := clips[turn.clip].text)]
    return 100 * sum(word_errors(*pair) for pair in pairs) / sum(len(words(t)) for t, _ in pairs)


def _has_all_words(turn: Turn, clip: Clip) -> bool:
    """The last request held both halves, give or take a misheard word."""
    return word_errors(clip.text or "", turn.transcript) <= len(words(clip.text or "")) / 4


def _words_before(clip: Clip, seconds: float) -> str:
    before = [pause.text_before or "?" for pause in clip.pauses if pause.start < seconds] or ["?"]
    return f'"{" ".join(before[-1].split()[-4:])}"'
