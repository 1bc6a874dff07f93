"""Finding a Whisper model for CTranslate2, converting a checkpoint if need be."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from .. import model_cache
from ..environment import user_path
from ..errors import ConfigError
from ..weights import as_float32, is_checkpoint_file, read_json, read_weights

logger = logging.getLogger(__name__)


def find_whisper(name: str) -> Path:
    """`name` is a folder or a hub repository, holding a CTranslate2 build or a checkpoint."""
    path = user_path(name)
    if (path / "model.bin").exists():
        return path
    if any(path.glob("*.safetensors")):
        return model_cache.from_folder(path, convert_whisper)
    return model_cache.from_hub(name, name, _choose_files, _install)


def _choose_files(files: Sequence[str]) -> list[str]:
    if "model.bin" in files:
        return [file for file in files if file.endswith((".bin", ".json", ".txt"))]
    return [file for file in files if is_checkpoint_file(file)]


def _install(source: Path, target: Path) -> None:
    install = model_cache.move_files if (source / "model.bin").exists() else convert_whisper
    install(source, target)


def convert_whisper(source: Path, target: Path) -> None:
    config = read_json(source / "config.json")
    if config.get("model_type") != "whisper":
        raise ConfigError(f"The transcriber must be a Whisper model, not {config['model_type']}.")
    logger.info("Converting the transcriber for CTranslate2")
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _Checkpoint(source).fill(spec)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    # Older tokenizers leave out the timestamp tokens at the end of the vocabulary. The empty
    # token must stay, since CTranslate2 knows a multilingual model by it.
    spec.register_vocabulary([tokens.get(i, f"<|time {i}|>") for i in range(config["vocab_size"])])
    generation = read_json(source / "generation_config.json")
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="float16")
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


class _Checkpoint:
    """Copies a checkpoint's arrays to their places in a CTranslate2 specification."""

    def __init__(self, folder: Path) -> None:
        self._arrays = {
            name.removeprefix("model."): as_float32(array)
            for name, array in read_weights(folder).items()
        }

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        self._stack(spec.encoder, "encoder")
        self._stack(spec.decoder, "decoder")
        embeddings = self._arrays["decoder.embed_tokens.weight"]
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    def _stack(self, stack: Any, side: str) -> None:
        stack.position_encodings.encodings = self._arrays[f"{side}.embed_positions.weight"]
        self._norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.layers.{index}"
            self._attention(layer.self_attention, f"{name}.self_attn", fused=("qkv",))
            if side == "decoder":
                self._attention(layer.attention, f"{name}.encoder_attn", fused=("q", "kv"))
            self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            self._linear(layer.ffn.linear_0, f"{name}.fc1")
            self._linear(layer.ffn.linear_1, f"{name}.fc2")

    def _attention(self, attention: Any, name: str, fused: Sequence[str]) -> None:
        self._norm(attention.layer_norm, f"{name}_layer_norm")
        for linear, letters in zip(attention.linear, [*fused, ["out"]], strict=True):
            self._linear(linear, *(f"{name}.{letter}_proj" for letter in letters))

    def _linear(self, linear: Any, *names: str) -> None:
        weights = [self._arrays[f"{name}.weight"] for name in names]
        no_bias = np.zeros(len(weights[0]), np.float32)  # keys have none
        linear.weight = np.concatenate(weights)
        linear.bias = np.concatenate([self._arrays.get(f"{name}.bias", no_bias) for name in names])

    def _norm(self, norm: Any, name: str) -> None:
        norm.gamma, norm.beta = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
