"""Finds a Llama's files, and reads them as a state dict of `LlamaForCausalLM`."""

import os
import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch

from ascend_attention import extras
from ascend_attention.nn.llama.config import LlamaConfig, read_json
from ascend_attention.nn.state import check_tensor

HEAD, EMBEDDING = "lm_head.weight", "decoder.embed_tokens.weight"
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_CHECKED_POSITIONS = 32

Shapes = Mapping[str, torch.Size]


def find_folder(name_or_folder: str | os.PathLike[str], revision: str | None = None) -> Path:
    """A folder as it is, or a model of the Hugging Face hub, which is downloaded unless it is in the hub's cache."""
    path, name = Path(name_or_folder).expanduser(), os.fspath(name_or_folder)
    if name and path.is_dir():
        return path
    if path.exists() or not isinstance(name_or_folder, str) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise FileNotFoundError(f"{name!r} is not a folder; expected a checkpoint's folder or a name on the hub")
    hub = extras.require("huggingface_hub")

    def download(*patterns: str) -> Path:
        try:
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
        except Exception as error:  # The hub's errors, and those of its HTTP client, have no common base.
            raise OSError(f"{name!r} is not a folder, and the hub did not give it: {error}") from error

    LlamaConfig.of(download("config.json"))  # An unsupported model is refused before its weights are fetched.
    small_files = ("*config.json", "*.index.json", "tokenizer*", "*tokens*.json", "vocab.json", "merges.txt", "*.jinja")
    folder = download(*small_files, "model*.safetensors")
    return folder if any(folder.glob("model*.safetensors")) else download("pytorch_model*.bin")


def is_tinychat(folder: Path) -> bool:
    return (folder / "decoder").is_dir()


def named_weights(folder: Path) -> str | None:
    """The file of weights, if config.json names one."""
    name = read_json(config := folder / "config.json").get("transformers_weights")
    if name is not None and not (isinstance(name, str) and Path(name).name == name):
        raise ValueError(f"{config}: transformers_weights is {name!r}; allowed: the name of a file beside it")
    return name


def _weight_files(folder: Path, named: str | None) -> list[Path]:
    names = _WEIGHT_FILES if named is None else [named.removesuffix(".index.json")]
    for name in names:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            shards = read_json(index).get("weight_map")
            if not isinstance(shards, dict) or not all(
                isinstance(each, str) and Path(each).name == each for each in shards.values()
            ):
                raise ValueError(f"{index} has no weight_map from tensors to names of files beside it")
            paths = [folder / each for each in sorted(set(shards.values()))]
            if missing := [path for path in paths if not path.is_file()]:
                raise FileNotFoundError(f"{missing[0]} is missing; {index.name} lists it")
            return paths
    raise FileNotFoundError(f"{folder} has no {' or '.join(names)}, whole or in shards")


def _tensors_in(path: Path) -> Iterator[tuple[str, torch.Tensor]]:
    if path.suffix != ".safetensors":
        try:
            yield from torch.load(path, map_location="cpu", weights_only=True).items()
        except (RuntimeError, EOFError, AttributeError, pickle.UnpicklingError) as error:
            raise ValueError(f"{path} is not a file of tensors: {error}") from None
        return
    safetensors = extras.require("safetensors")
    try:
        with safetensors.safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                yield name, file.get_tensor(name)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def read_hugging_face(
    folder: Path, shapes: Shapes, dtype: torch.dtype, tied: bool, named: str | None = None
) -> dict[str, torch.Tensor]:
    """The tensors of `shapes`. Of a tied head and embedding, either may stand for both."""
    state = {}
    for path in _weight_files(folder, named):
        for stored, tensor in _tensors_in(path):
            name = stored if stored == HEAD else "decoder." + stored.removeprefix("model.")
            if stored.endswith("rotary_emb.inv_freq"):  # Old checkpoints hold what the config implies.
                continue
            if name not in shapes:
                raise ValueError(f"{path} holds {stored!r}, which a Llama of this config does not have")
            if tensor.shape != shapes[name] or not tensor.is_floating_point():
                raise ValueError(
                    f"{path}: {stored} is {tensor.dtype} {list(tensor.shape)}; "
                    f"the config asks for floating {list(shapes[name])}"
                )
            check_tensor(f"{path}: {stored}", tensor, dtype)
            # A copy, so that the model does not change with a mapped file.
            state[name] = tensor.to(dtype, copy=True)
    if tied and (shared := state.get(EMBEDDING, state.get(HEAD))) is not None:
        state = {EMBEDDING: shared, HEAD: shared} | state
    if missing := [name for name in shapes if name not in state]:
        raise ValueError(f"the weights in {folder} lack {missing[0].replace('decoder.', 'model.')}")
    return state


def read_tinychat(folder: Path, shapes: Shapes, dtype: torch.dtype, config: LlamaConfig) -> dict[str, torch.Tensor]:
    """TinyChatEngine's export: each tensor is a file of little-endian fp32 without a header."""
    if config.attention_bias or config.mlp_bias:
        raise ValueError("the config asks for biases, which TinyChatEngine's export does not hold")
    if (extra := folder / f"decoder/layer{config.num_hidden_layers}").exists():
        raise ValueError(f"{extra} exists, but the config has only {config.num_hidden_layers} layers")
    state = {}
    for name, shape in shapes.items():
        place = name.replace("layers.", "layer").replace("mlp.", "").replace(".", "/")
        path = folder / ("lm_head.bin" if name == HEAD else f"{place}.bin")
        expected = f"expected {4 * shape.numel()} bytes: float32 {list(shape)}"
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing; {expected}")
        if path.stat().st_size != 4 * shape.numel():
            raise ValueError(f"{path} has {path.stat().st_size} bytes; {expected}")
        state[name] = _floats(path).view(shape).to(dtype)
    _check_rotation(folder / "decoder/layer0/self_attn/rotary_emb/sin_cached.bin", config)
    return state


def _floats(path: Path, count: int = -1) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(path, "<f4", count).astype(np.float32, copy=False))


def _check_rotation(path: Path, config: LlamaConfig) -> None:
    """The files' sizes do not show a wrong rope or head width, but the exported table does."""
    if not path.is_file():
        return
    stored = _floats(path, _CHECKED_POSITIONS * config.head_dim)
    angles = (torch.arange(_CHECKED_POSITIONS)[:, None] * config.rotary_frequencies().repeat(2)).flatten()
    angles = angles[: len(stored)]
    # The exporter may have rounded both the frequencies and the table to 16 bits.
    if ((stored - angles.sin()).abs() > 0.01 * angles + 1e-6).any():
        raise ValueError(
            f"{path} was not made with the config's rope_theta of {config.rope_theta:g}, rope_scaling and head_dim"
        )
