"""A Llama that predicts tokens: loading, logits and greedy generation."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import nn

from ascend_attention.nn.attention_modes import DEFAULT_SPARSE_COUNT, AttentionMode, prepare_decoder_attention_mask
from ascend_attention.nn.caches import cache_dtypes
from ascend_attention.nn.caches.attention_past import Past
from ascend_attention.nn.llama import checkpoint
from ascend_attention.nn.llama.checkpoint import EMBEDDING, HEAD
from ascend_attention.nn.llama.config import ConfigSource, LlamaConfig
from ascend_attention.nn.llama.decoder import FloatModule, LlamaDecoder, Pasts, TokenIds
from ascend_attention.nn.quantized import positive_size
from ascend_attention.nn.state import Load

_PROMPT_CHUNK = 512  # Its activations stay in the CPU's caches.
_ROOM_AFTER_PROMPT = 256


class CausalLMOutput(NamedTuple):
    logits: torch.Tensor
    past_keys: list[Past]
    past_values: list[Past]


class Generated(NamedTuple):
    """One step: its tokens [B], and the bytes of the keys and values that led to them."""

    tokens: torch.Tensor
    cache_bytes: int


def _listed(ids: Any) -> list[Any]:
    """None, one id or several, from Python, NumPy or torch."""
    plain = ids.tolist() if hasattr(ids, "tolist") else ids
    return [] if plain is None else list(plain) if isinstance(plain, Iterable) else [plain]


def _are_equal(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.data_ptr() == other.data_ptr() or torch.equal(one, other.to(one))


class LlamaForCausalLM(FloatModule):
    """A `LlamaDecoder`, whose arguments it takes, and the output head.

    Example:
        model = aa.nn.LlamaForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", attention="int8")
        ids = model.generate(torch.tensor([[504, 3575, 282, 4649, 314]]), max_new_tokens=8)
    """

    _version = 1  # Of the state dict: "decoder.*" and "lm_head.weight".
    prepare_decoder_attention_mask = staticmethod(prepare_decoder_attention_mask)

    def __init__(
        self, config: ConfigSource, attention: str = "float", sparse_count: int = DEFAULT_SPARSE_COUNT
    ) -> None:
        super().__init__()
        self.decoder = LlamaDecoder(config, attention, sparse_count)
        self.config = self.decoder.config
        self.lm_head = nn.Linear(self.config.hidden_size, self.config.vocab_size, bias=False)
        self._tie()

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        attention: str = "float",
        sparse_count: int = DEFAULT_SPARSE_COUNT,
        *,
        config: ConfigSource | None = None,
        dtype: torch.dtype = torch.float32,
        revision: str | None = None,
    ) -> "LlamaForCausalLM":
        """Load a Hugging Face checkpoint by name or folder, or a TinyChatEngine fp32 export.

        Args:
            config: Takes the place of the folder's config.json, which an export lacks.
            dtype: fp32, fp16 or bf16, whatever the checkpoint holds.
            revision: A branch, tag or commit on the hub.
        """
        AttentionMode(attention, sparse_count)  # Before any download.
        cache_dtypes.of_floats("dtype", dtype)
        folder = checkpoint.find_folder(name_or_folder, revision)
        is_export = checkpoint.is_tinychat(folder)
        if is_export and config is None and not (folder / "config.json").exists():
            raise ValueError(
                f"{folder} is a TinyChatEngine export, which has no sizes: pass config, or add config.json"
            )
        sizes = LlamaConfig.of(folder if config is None else config)
        with torch.device("meta"):
            model = cls(sizes, attention, sparse_count)
        shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
        if is_export:
            state = checkpoint.read_tinychat(folder, shapes, dtype, sizes)
        else:
            named = checkpoint.named_weights(folder) if config is None else None
            state = checkpoint.read_hugging_face(folder, shapes, dtype, sizes.tie_word_embeddings, named)
        # A stored head that differs from the embedding is the one that was trained.
        if sizes.tie_word_embeddings and not _are_equal(state[HEAD], state[EMBEDDING]):
            model.config = model.decoder.config = replace(sizes, tie_word_embeddings=False)
        model.load_state_dict(state, assign=True)
        model._tie()
        return model.eval()

    @torch.no_grad()
    def forward(
        self,
        input_ids: TokenIds,
        past_keys: Pasts | None = None,
        past_values: Pasts | None = None,
        image_embed: torch.Tensor | None = None,
        second_input_ids: TokenIds | None = None,
    ) -> CausalLMOutput:
        """The decoder's call, with logits [B, new tokens, vocab_size] in place of the hidden states."""
        hidden, keys, values = self.decoder(input_ids, past_keys, past_values, image_embed, second_input_ids)
        return CausalLMOutput(self.lm_head(hidden), keys, values)

    @torch.no_grad()
    def stream(self, input_ids: TokenIds, *, progress: Callable[[int], object] | None = None) -> Iterator[Generated]:
        """Greedy tokens without end. `progress` is told the length of each piece of the prompt that has been read."""
        pending = self.decoder.token_ids("input_ids", input_ids)
        capacity, keys, values = pending.shape[1] + _ROOM_AFTER_PROMPT, None, None
        while True:
            for piece in torch.split(pending, _PROMPT_CHUNK, 1):
                hidden, keys, values = self.decoder(piece, keys, values, capacity=capacity)
                if progress is not None:
                    progress(piece.shape[1])
            assert keys is not None and values is not None
            pending, progress = self.lm_head(hidden[:, -1:]).argmax(-1), None
            yield Generated(pending[:, 0].clone(), sum(past.nbytes for past in keys + values))

    def generate(
        self, input_ids: TokenIds, max_new_tokens: int = 32, *, eos_token_id: int | Collection[int] | None = None
    ) -> torch.Tensor:
        """The prompts [B, S] and their greedy tokens. A sequence that has ended repeats its last token."""
        columns = [self.decoder.token_ids("input_ids", input_ids)]
        stops = self.decoder.token_ids("eos_token_id", _listed(eos_token_id))
        ended = columns[0].new_zeros(len(columns[0]), 1, dtype=torch.bool)
        for step in islice(self.stream(columns[0]), positive_size("max_new_tokens", max_new_tokens)):
            columns.append(torch.where(ended, columns[-1][:, -1:], step.tokens[:, None]))
            ended = (columns[-1] == stops).any(1, keepdim=True)
            if ended.all():
                break
        return torch.cat(columns, 1)

    def _prepare_load(self, load: Load) -> None:
        head, embedding = (load.entries.get(load.prefix + name) for name in (HEAD, EMBEDDING))
        shares = self.lm_head.weight is self.decoder.embed_tokens.weight and not load.assigns
        if shares and head is not None and embedding is not None and not _are_equal(head, embedding):
            raise ValueError(
                f"{load.prefix}{HEAD} differs from {load.prefix}{EMBEDDING}, and one would overwrite the other; "
                "allowed: a model whose config has tie_word_embeddings=False"
            )

    def _tie(self) -> None:
        if self.config.tie_word_embeddings:
            self.lm_head.weight = self.decoder.embed_tokens.weight
