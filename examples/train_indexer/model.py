"""A frozen transformers Llama whose attention can be recorded, and made sparse by indexers."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from indexer import Indexer, Layer
from torch import Tensor
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

import ascend_attention as aa


class Model:
    def __init__(self, name: str, sparse_count: int) -> None:
        self.llama: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.llama.requires_grad_(False)
        self.sparse_count = sparse_count
        self.attentions = [layer.self_attn for layer in self.llama.model.layers]
        for module in self.attentions:
            # The module hands keywords that it does not know on to the attention function.
            module.register_forward_pre_hook(
                lambda _, args, named: (args, named | {"hidden": named["hidden_states"]}), with_kwargs=True
            )
        transformers.AttentionInterface.register("indexed", self._attend)
        self.llama.set_attn_implementation("indexed")
        self._indexers: Sequence[Indexer] = ()
        self._layers: list[Layer] = []

    def _attend(self, module: Any, *tensors: Any, hidden: Tensor, **options: Any) -> Any:
        query, key, value = (each.transpose(1, 2).contiguous() for each in tensors[:3])
        self._layers.append(Layer(hidden.bfloat16(), query.bfloat16(), key.bfloat16()))
        if not self._indexers:
            return ALL_ATTENTION_FUNCTIONS["sdpa"](module, *tensors, **options)
        picks = self._indexers[module.layer_idx].picks(hidden, self.sparse_count)
        out, _, _ = aa.sparse_flash_attention(query.half(), key.half(), value.half(), picks, options["scaling"])
        return out.float(), None

    def new_indexers(self, sample: Sequence[Layer]) -> list[Indexer]:
        frequencies = self.llama.model.rotary_emb.inv_freq
        return [
            Indexer(module.q_proj.weight, module.k_proj.weight, frequencies, layer)
            for module, layer in zip(self.attentions, sample, strict=True)
        ]

    def record(self, ids: Tensor, indexers: Sequence[Indexer] = ()) -> list[Layer]:
        """Attention is dense without indexers."""
        self._indexers, self._layers = indexers, []
        self.llama.model(ids, use_cache=False)
        return self._layers

    def perplexity(self, ids: Tensor, indexers: Sequence[Indexer] = ()) -> float:
        self._indexers, self._layers = indexers, []
        return float(self.llama(ids, labels=ids, use_cache=False).loss.exp())

    def stand_in_perplexity(self, ids: Tensor) -> float:
        """With the layers' own queries and keys as the indexer's."""
        aa.hf.enable(self.llama, "sparse", self.sparse_count)
        found = self.perplexity(ids)
        aa.hf.disable(self.llama)
        return found
