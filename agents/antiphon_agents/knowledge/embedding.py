"""Texts as vectors, close together when their meanings are."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import anyio.to_thread
import numpy as np
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model.onnx", "tokenizer.json")
WIDTH, LONGEST_TOKENS = 384, 256
BATCH = 8

Vectors = NDArray[np.float32]

_loading = threading.Lock()


async def embed(texts: Sequence[str]) -> Vectors:
    """A row of length 1 for each."""
    batches = [
        await anyio.to_thread.run_sync(_embed, texts[start : start + BATCH], abandon_on_cancel=True)
        for start in range(0, len(texts), BATCH)
    ]
    return np.concatenate([np.zeros((0, WIDTH), np.float32), *batches])


def _embed(texts: Sequence[str]) -> Vectors:
    with _loading:
        tokenizer, session = _load()
    encoded = tokenizer.encode_batch(
        [text[:4000].encode(errors="replace").decode() for text in texts]
    )
    ids = np.array([each.ids for each in encoded], np.int64)
    mask = np.array([each.attention_mask for each in encoded], np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    sums = (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


@functools.cache
def _load() -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    from ..model_cache import from_hub, move_files
    from ..models.onnx import open_session

    folder = from_hub(MODEL, MODEL, lambda files: [f for f in files if f in FILES], move_files)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST_TOKENS)
    tokenizer.enable_padding()
    return tokenizer, open_session(folder / "model.onnx", threads=1)  # calls need the other cores
