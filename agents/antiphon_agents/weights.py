"""Reading a Hugging Face checkpoint without PyTorch."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file


def read_weights(folder: Path) -> dict[str, NDArray[Any]]:
    shards = sorted(folder.glob("model*.safetensors"))
    return {name: array for shard in shards for name, array in load_file(shard).items()}


def read_json(file: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(file.read_bytes())
    return content


def is_checkpoint_file(name: str) -> bool:
    is_weights = name.startswith("model") and name.endswith(".safetensors") and "fp32" not in name
    return is_weights or name in {
        "config.json",
        "generation_config.json",
        "preprocessor_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
    }


def as_float32(array: NDArray[Any]) -> NDArray[np.float32]:
    return array.astype(np.float32, copy=False)
