"""vllm-ascend's attention backend, from its metadata builder through its `forward`, against float64."""

import itertools

import pytest
import torch
from vllm.config import set_current_vllm_config

import ascend_attention as aa
from support.mla_oracle import Oracle
from support.tiny_models import relative_error
from support.vllm_engine import LONGEST, PAGE, PAGES, is_950

K = 2048
# On the 950, the caches and the inputs of the projections are fp8.
OUTPUT_ERROR, SCORE_ERROR = (0.2, 0.3) if is_950() else (0.03, 0.1)
# A request is the tokens that it has, and its new ones.
STEPS = {
    "prefill": ("PrefillNoCache", [(0, 9), (0, 5)]),
    "chunked prefill": ("ChunkedPrefill", [(K - 3, 7), (2300, 1), (126, 4)]),
    "decode": ("DecodeOnly", [(2400, 1), (5, 1), (K + 127, 1)]),
    "speculative rows": ("SpecDecoding", [(2302, 3), (70, 3)]),
}


class Backend:
    """The first layer's. Its inputs keep their addresses, as the model runner's do."""

    def __init__(self, model, llm):
        self.runner = llm.llm_engine.model_executor.driver_worker.worker.model_runner
        self.layer = self.runner.get_model().model.layers[0].self_attn.mla_attn.mla_attn
        self.builder, self.impl = self.runner.attn_groups[0][0].get_metadata_builder(), self.layer.impl
        self.impl.use_index_cache = True  # It then leaves its picks in a buffer.
        self.stock = model.model.layers[0].self_attn
        self.hidden = torch.zeros(32, model.config.hidden_size, dtype=torch.bfloat16, device="npu")
        self.starts, self.lengths, self.slots, self.positions = torch.zeros(4, 32, dtype=torch.int32, device="npu")
        self.table = torch.zeros(4, LONGEST // PAGE, dtype=torch.int32, device="npu")

    def _hold(self, oracle, slots):
        """The earlier tokens come from the oracle, since simulating thousands of rows takes minutes."""
        rows, caches = [oracle.latent, oracle.key_rope, oracle.index_key], self.layer.kv_cache
        if self.impl.enable_sparse_sfa_c8:
            rows[:2] = [aa.reference.packed.pack_656(torch.cat(rows[:2], -1).bfloat16(), caches[0].dtype)]
        if self.impl.enable_sparse_li_c8:
            rotated = (rows.pop() @ self.impl.k_hadamard.cpu().double()).float()
            values, scales = aa.reference.quantize(rotated, caches[-2].dtype)
            rows += [values, scales[..., None]]
        for cache, own in zip(caches, rows, strict=True):
            cache.flatten(0, 1)[slots] = own[: len(slots)].to(cache.dtype).npu()

    def prepare(self, state, requests, padding=0, seed=0):
        """A padded row is a request without keys, whose slot is -1."""
        from vllm_ascend.attention.attention_v1 import AscendAttentionState
        from vllm_ascend.attention.utils import AscendCommonAttentionMetadata

        torch.manual_seed(seed)
        table = (torch.randperm(PAGES - 1) + 1)[: self.table.numel()].view_as(self.table)
        self.rows, hidden, slots = [], [], []
        for pages, (held, new) in zip(table, requests, strict=False):
            tokens = torch.randn(held + new, self.hidden.shape[1]).bfloat16()
            tokens[:, 3] *= 6  # An outlier channel.
            oracle, own_slots = Oracle(self.stock, tokens), (pages[:, None] * PAGE + torch.arange(PAGE)).flatten()
            self._hold(oracle, own_slots[:held])
            self.rows += [(oracle, position) for position in range(held, held + new)]
            hidden.append(tokens[held:])
            slots += own_slots[held : held + new].tolist()
        table[len(requests) :] = 0
        starts = torch.tensor([0, *itertools.accumulate([new for _, new in requests] + [1] * padding)]).int()
        lengths = torch.tensor([*map(sum, requests), *[0] * padding]).int()
        for buffer, values in (
            (self.hidden, torch.cat(hidden)),
            (self.starts, starts),
            (self.lengths, lengths),
            (self.slots, torch.tensor(slots + [-1] * padding)),
            (self.positions, torch.tensor([position for _, position in self.rows] + [0] * padding)),
            (self.table, table),
        ):
            buffer[: len(values)] = values.npu()
        common = AscendCommonAttentionMetadata(
            query_start_loc=self.starts[: len(starts)],
            query_start_loc_cpu=starts,
            seq_lens=self.lengths[: len(lengths)],
            seq_lens_cpu=lengths,
            num_reqs=len(lengths),
            num_actual_tokens=len(self.rows),
            num_input_tokens=len(self.rows) + padding,
            max_query_len=int(starts.diff().max()),
            max_seq_len=int(lengths.max()),
            block_table_tensor=self.table,
            slot_mapping=self.slots,
            positions=self.positions,
            attn_state=AscendAttentionState[state],
        )
        return self.builder.build(0, common)

    def forward(self, metadata):
        from vllm_ascend.ascend_forward_context import set_ascend_forward_context

        hidden, config = self.hidden[: metadata.num_input_tokens], self.runner.vllm_config
        with set_current_vllm_config(config), set_ascend_forward_context(metadata, config, num_tokens=len(hidden)):
            return self.impl.forward("layer", hidden, self.layer.kv_cache, metadata, output=torch.empty_like(hidden))

    def check(self, out):
        """Rounding may change the picks near the cut-off, so the output is held against that of the backend's own."""
        assert out.isfinite().all()
        all_picks = self.impl.topk_indices_buffer.cpu().flatten(1)
        for (oracle, position), picks, row in zip(self.rows, all_picks, out.cpu(), strict=False):
            scores, picks = oracle.scores(position), picks[picks >= 0].long()
            assert len(picks) == min(K, position + 1) and (picks.diff() > 0).all()
            assert scores[picks].min() >= scores.topk(len(picks)).values[-1] - SCORE_ERROR * scores.std(correction=0)
            assert relative_error(row, oracle.output(position, picks)) < OUTPUT_ERROR


@pytest.fixture
def backend(engine):
    with torch.inference_mode():
        yield Backend(*engine)


@pytest.mark.parametrize("step", STEPS)
def test_a_step(backend, step):
    backend.check(backend.forward(backend.prepare(*STEPS[step])))


def test_a_padded_captured_graph(backend):
    """A capture also fails if the host waits."""
    metadata, graph = backend.prepare("DecodeOnly", [(1, 1)] * 4), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        out = backend.forward(metadata)
    for seed, requests in enumerate([[(2200, 1), (40, 1)], [(3, 1), (2500, 1), (128, 1)]]):
        backend.prepare("DecodeOnly", requests, padding=4 - len(requests), seed=seed)
        graph.replay()
        backend.check(out)


def test_the_log_sum_exp_that_context_parallelism_merges(backend):
    from vllm_ascend.device.device_op import DeviceOperator

    metadata, query = backend.prepare("DecodeOnly", [(20, 1)]), torch.randn(1, 4, 576).bfloat16() / 8
    picks, lengths = torch.arange(20).int().view(1, 1, 20).npu(), (metadata.cum_query_lens, metadata.seq_lens)
    parts = (each.contiguous().npu() for each in query.tensor_split([512], -1))
    _, lse = DeviceOperator.execute_sparse_flash_attention_process(
        backend.impl, *parts, backend.layer.kv_cache, picks, metadata, *lengths, return_lse=True
    )
    ((oracle, _),) = backend.rows
    logits = query.double() @ torch.cat([oracle.latent, oracle.key_rope], -1)[:20, 0].T
    expected = (logits * backend.impl.scale).logsumexp(-1, keepdim=True)
    torch.testing.assert_close(lse.cpu(), expected.float(), atol=0.01, rtol=0)
