"""Finding a GGUF file for llama.cpp, converting a Llama checkpoint if need be."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
from numpy.typing import NDArray

from .. import model_cache
from ..environment import user_path
from ..errors import ConfigError
from ..weights import as_float32, is_checkpoint_file, read_json, read_weights

logger = logging.getLogger(__name__)

PREFERRED_QUANTIZATIONS = ("q4_k_m", "q8_0", "")


def find_gguf(name: str) -> Path:
    """`name` is a GGUF file, a checkpoint's folder, or a hub repository of either kind."""
    path = user_path(name)
    if path.is_file():
        return path
    if any(path.glob("*.safetensors")):
        folder = model_cache.from_folder(path, convert_llama)
    elif path.suffix == ".gguf" or path.is_dir():
        raise ConfigError(f"There is no GGUF file or safetensors checkpoint at {name}.")
    else:
        folder = model_cache.from_hub(name, name, _choose_files, _install)
    return next(folder.glob("*.gguf"))


def _choose_files(files: Sequence[str]) -> list[str]:
    whole = [f for f in files if f.endswith(".gguf") and "-of-" not in f and "mmproj" not in f]
    for quantization in PREFERRED_QUANTIZATIONS:
        if matching := [file for file in whole if quantization in file.lower()]:
            return matching[:1]
    return [file for file in files if is_checkpoint_file(file)]


def _install(source: Path, target: Path) -> None:
    install = model_cache.move_files if any(source.rglob("*.gguf")) else convert_llama
    install(source, target)


def convert_llama(source: Path, target: Path) -> None:
    config = read_json(source / "config.json")
    tokenizer = read_json(source / "tokenizer.json")
    if config.get("model_type") != "llama" or not _splits_like_smollm(tokenizer):
        raise ConfigError(
            "Only SmolLM2-style checkpoints are converted. Name a GGUF build of this model instead."
        )
    logger.info("Converting the language model for llama.cpp")
    writer = gguf.GGUFWriter(target / "model.gguf", "llama")
    _write_shape(writer, config)
    _write_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in read_weights(source).items():
        weight = as_float32(stored)
        if count := heads.get(name.split(".")[-2]):
            weight = _interleave_rotary_halves(weight, count)
        kinds = gguf.GGMLQuantizationType
        kind = kinds.Q8_0 if weight.ndim == 2 else kinds.F32
        gguf_name = names.get_name(name, try_suffixes=(".weight",)) or name
        writer.add_tensor(gguf_name, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _splits_like_smollm(tokenizer: dict[str, Any]) -> bool:
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return [step["type"] for step in steps] == ["Digits", "ByteLevel"]


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _write_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _interleave_rotary_halves(weight: NDArray[Any], heads: int) -> NDArray[Any]:
    """Checkpoints rotate row i of a head with row i + half; llama.cpp rotates neighbours."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)
