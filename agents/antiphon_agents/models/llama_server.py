"""llama.cpp's server, on a loopback port with a key of its own.

One runs inside this process, for replies. Another, for background work, runs in a process that
gets the cores only while nothing else wants them. The two share the weights' pages.
"""

import functools
import os
import secrets
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import xllamacpp

from ..cores import usable_cores
from ..errors import ConfigError, first_line
from .gguf_files import find_gguf

SLOTS, TOKENS_PER_SLOT = 4, 2048
BACKGROUND_SLOTS, BACKGROUND_TOKENS_PER_SLOT = 3, 4096


@dataclass(frozen=True)
class Server:
    handle: Any
    url: str
    key: str


@functools.cache
def start_server(model: str, slots: int = SLOTS, tokens_per_slot: int = TOKENS_PER_SLOT) -> Server:
    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(find_gguf(model))
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    params.n_parallel, params.n_ctx = slots, slots * tokens_per_slot
    params.prefill_assistant = False
    params.cache_ram_mib = 256
    params.verbosity = 0
    params.sampling.temp = 0.3
    for pool in (params.cpuparams, params.cpuparams_batch):
        pool.n_threads, pool.poll = min(usable_cores(), 8), 0
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise ConfigError(f"llama.cpp cannot load {model}: {first_line(error)}") from error
    return Server(server, f"{server.listening_address}/v1", key)


@functools.cache
def start_background_server(model: str) -> Server:
    command = [sys.executable, "-P", "-m", __name__, str(find_gguf(model))]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    )
    assert process.stdout
    if len(address := process.stdout.readline().split()) != 2:
        raise ConfigError(f"llama.cpp cannot load {model} a second time, for background work.")
    return Server(process, *address)


def _serve_until_parent_ends(file: str) -> None:
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    else:
        os.nice(19)
    server = start_server(file, BACKGROUND_SLOTS, BACKGROUND_TOKENS_PER_SLOT)
    print(server.url, server.key, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve_until_parent_ends(sys.argv[1])
