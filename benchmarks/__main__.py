import argparse
import asyncio
import gc
import json
import os
from dataclasses import asdict
from pathlib import Path

from . import report, servers
from .clips import read_clips
from .suite import Suite


async def measure(folder: Path, parts: list[str], every: int) -> None:
    clips = read_clips(folder)
    servers.RESULTS.mkdir(exist_ok=True)
    gc.freeze()  # a full collection here would sound like a gap in the server's audio
    async with servers.scripted_model() as (model, url):
        suite = Suite(clips, every, model, url)
        for part in parts:
            print(f"Measuring {part}", flush=True)
            await getattr(suite, part)()
            (servers.RESULTS / "turns.json").write_text(json.dumps(asdict(suite.results), indent=1))
    table = report.table(suite.results, {clip.name: clip for clip in clips})
    (servers.RESULTS / "table.md").write_text(f"{table}\n")
    report.plot(suite.results, servers.RESULTS / "latency.png")
    print(f"\n{table}\n\nThe plot and each turn are in {servers.RESULTS}.")


parser = argparse.ArgumentParser("python -m benchmarks", description="Antiphon beside Pipecat.")
parser.add_argument("--parts", nargs="+", choices=Suite.PARTS, default=Suite.PARTS)
parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth clip")
arguments = parser.parse_args()
speech_dir = Path(os.environ.get("ANTIPHON_SPEECH_DIR", ""))
if not (speech_dir / "manifest.jsonl").is_file():
    parser.error("set ANTIPHON_SPEECH_DIR to a folder of recordings; see docs/development.md")
if {"latency", "variants"} & set(arguments.parts):
    servers.install_pipecat()
asyncio.run(measure(speech_dir, arguments.parts, arguments.every))
