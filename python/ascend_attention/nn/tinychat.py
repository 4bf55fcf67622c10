"""TinyChatEngine's folder of raw little-endian arrays, read as a state dict."""

import math
import os
import statistics
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

_INT8_OUTPUT = ("q_proj", "k_proj", "v_proj")
_FILE_NAMES = {"weight": "weight.bin", "bias": "bias.bin", "a": "alpha.bin", "b": "beta.bin"}
_STORED_AS = {torch.int8: "i1", torch.float32: "<f4"}


class AttentionFolder:
    """A layer's `self_attn` folder, or the folder that holds it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._path = Path(folder).expanduser()
        if not self._path.is_dir():
            raise FileNotFoundError(f"{self._path} is not a folder; expected a layer's self_attn folder")
        if (self._path / "self_attn").is_dir():
            self._path /= "self_attn"

    def embed_dim(self) -> int:
        """The files have no headers. Three of them vote, so that one that is truncated gets the blame."""
        paths = [self._file(f"{part}.bias", "one int8 for each output") for part in _INT8_OUTPUT]
        if size := statistics.median_high(path.stat().st_size for path in paths):
            return size
        raise ValueError(f"{min(paths, key=os.path.getsize)} has 0 bytes; expected one int8 for each output")

    def read(self, like: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """A state dict with these names, shapes and dtypes."""
        return {name: self._read(name, tensor) for name, tensor in like.items()}

    def _file(self, name: str, expected: str) -> Path:
        part, buffer = name.split(".")
        int8_bias = buffer == "bias" and part in _INT8_OUTPUT
        path = self._path / part / ("bias_int8.bin" if int8_bias else _FILE_NAMES[buffer])
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing; expected {expected}")
        return path

    def _read(self, name: str, like: torch.Tensor) -> torch.Tensor:
        stored_as = np.dtype(_STORED_AS[like.dtype])
        expected = f"{like.nbytes} bytes: {stored_as.name} {list(like.shape) or [1]}"
        path = self._file(name, expected)
        if path.stat().st_size != like.nbytes:
            raise ValueError(f"{path} has {path.stat().st_size} bytes; expected {expected}")
        tensor = torch.from_numpy(np.fromfile(path, stored_as).astype(stored_as.newbyteorder("="))).view(like.shape)
        if like.dim() == 0 and not 0 <= tensor.item() < math.inf:
            raise ValueError(f"{path} holds {tensor.item()}; expected a finite scale that is not negative")
        return tensor
