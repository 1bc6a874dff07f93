"""ONNX sessions that share the machine."""

from pathlib import Path
from typing import Any

import onnxruntime

from ..errors import ConfigError, first_line

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(file: Path, threads: int, *, may_use_gpu: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 3
    # A pool that spins while it waits takes the cores from whichever model runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    use_gpu = may_use_gpu and CUDA in onnxruntime.get_available_providers()
    try:
        return onnxruntime.InferenceSession(file, options, [CUDA, CPU] if use_gpu else [CPU])
    except Exception as error:  # onnxruntime's errors share no other base
        raise ConfigError(f"Cannot load the model {file}: {first_line(error)}") from error
