"""llama.cpp's server inside this process, on a loopback port with a key of its own."""

import functools
import secrets
from dataclasses import dataclass
from typing import Any

import xllamacpp

from ..cores import usable_cores
from ..errors import ConfigError, first_line
from .gguf_files import find_gguf

SLOTS = 4
TOKENS_PER_SLOT = 2048


@dataclass(frozen=True)
class Server:
    handle: Any
    url: str
    key: str


@functools.cache
def start_server(model: str) -> Server:
    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(find_gguf(model))
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    params.n_parallel, params.n_ctx = SLOTS, SLOTS * TOKENS_PER_SLOT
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
