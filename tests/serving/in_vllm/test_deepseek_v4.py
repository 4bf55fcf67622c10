"""vLLM generates with DeepSeek-V4. What its attention backend gave for each token is held against transformers."""

import json
import os
from contextlib import ExitStack
from typing import NamedTuple

import pytest
import torch
import vllm

from support import vllm_v4
from support.tiny_models import token_ids
from support.vllm_engine import is_950
from support.vllm_v4 import RATIOS, K

# The second finishes a group of 128 while it decodes. The third comes in chunks, and outruns its window.
PROMPTS, NEW = (2, 126, 261), 6
INDEXED = RATIOS.index(4)
# On the 950, the caches and the inputs of four projections in a row are fp8.
MEAN_ERROR, WORST_ERROR, SCORE_ERROR, LOGPROB_ERROR = (0.1, 0.25, 0.4, 0.3) if is_950() else (0.01, 0.015, 0.15, 0.05)


class Answer(NamedTuple):
    tokens: torch.Tensor
    logprobs: torch.Tensor
    inputs: torch.Tensor
    outputs: torch.Tensor
    picks: torch.Tensor


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    model, llm, recording = vllm_v4.start(tmp_path_factory.mktemp("model"), **json.loads(os.environ["OPTIONS"]))
    prompts = [{"prompt_token_ids": token_ids(length, seed=length).tolist()} for length in PROMPTS]
    answers = []
    for each in llm.generate(prompts, vllm.SamplingParams(temperature=0, max_tokens=NEW, detokenize=False, logprobs=0)):
        (new,), (inputs, outputs, picks) = each.outputs, recording.of(each.request_id)
        logprobs = [step[token].logprob for step, token in zip(new.logprobs, new.token_ids, strict=True)]
        tokens = torch.tensor(each.prompt_token_ids + new.token_ids)
        answers.append(Answer(tokens, torch.tensor(logprobs), inputs, outputs, picks[INDEXED].long()))
    assert recording.kinds_of_step >= {frozenset(each) for each in (["prefill"], ["decode"], ["prefill", "decode"])}
    return model, answers


def run_stock(model, answer, inputs=None):
    """Gives the log-probabilities, each layer's attention output, and the indexer's scores.

    Rounding changes the picks near the cut-off, so the model gets the backend's. With `inputs`, so do its layers.
    """
    layers, outputs, scores = [each.self_attn for each in model.model.layers], [], []
    indexer = layers[INDEXED].compressor.indexer
    with ExitStack() as hooks:
        hooks.enter_context(indexer.register_forward_hook(lambda *_: answer.picks[None]))
        hooks.enter_context(indexer.scorer.register_forward_hook(lambda *given: scores.append(given[-1][0])))
        for index, layer in enumerate(layers):
            hooks.enter_context(layer.register_forward_hook(lambda *given: outputs.append(given[-1][0][0])))
            if inputs is not None:
                hooks.enter_context(layer.register_forward_pre_hook(lambda *_, own=inputs[index]: own[None]))
        logits = model(answer.tokens[None, :-1], use_cache=False).logits[0]
    return logits.log_softmax(-1), outputs, scores


@pytest.mark.parametrize("ratio", RATIOS)
def test_a_layers_output_for_every_token(served, ratio):
    model, answers = served
    for answer in answers:
        expected = run_stock(model, answer, answer.inputs)[1][RATIOS.index(ratio)]
        errors = (answer.outputs[RATIOS.index(ratio)] - expected).norm(dim=-1) / expected.norm(dim=-1)
        assert errors.mean() < MEAN_ERROR and errors.max() < WORST_ERROR


def test_the_picks_are_the_best_entries(served):
    model, answers = served
    for answer in answers:
        (all_scores,) = run_stock(model, answer, answer.inputs)[2]
        for position, (scores, picks) in enumerate(zip(all_scores, answer.picks, strict=True)):
            scores, picks = scores[: (position + 1) // 4], picks[picks >= 0]
            assert len(picks) == min(K, len(scores)) and (picks.diff() > 0).all()
            if len(scores) > K:
                assert scores[picks].min() >= scores.topk(K).values[-1] - SCORE_ERROR * scores.std()


def test_vllm_generates_what_transformers_finds_likely(served):
    model, answers = served
    for answer in answers:
        expected = run_stock(model, answer)[0][-NEW:]
        for wanted in (expected[range(NEW), answer.tokens[-NEW:]], expected.amax(-1)):
            torch.testing.assert_close(answer.logprobs, wanted, atol=LOGPROB_ERROR, rtol=0)
