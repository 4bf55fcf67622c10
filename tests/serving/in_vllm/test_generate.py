import torch
import vllm

from support.tiny_models import token_ids


def test_vllm_generates_what_transformers_finds_likely(engine):
    """The longest prompt comes in two chunks, and three requests leave a captured graph of four padded."""
    model, llm = engine
    prompts = [token_ids(length, seed=length).tolist() for length in (3, 11, 36)]
    greedy = vllm.SamplingParams(temperature=0, max_tokens=3, detokenize=False, logprobs=0)
    for prompt, answer in zip(
        prompts, llm.generate([{"prompt_token_ids": each} for each in prompts], greedy), strict=True
    ):
        (new,) = answer.outputs
        expected = model(torch.tensor([prompt + new.token_ids[:-1]])).logits[0, -3:].detach().float().log_softmax(-1)
        given = torch.tensor([each[token].logprob for each, token in zip(new.logprobs, new.token_ids, strict=True)])
        torch.testing.assert_close(given, expected[range(3), new.token_ids], atol=0.1, rtol=0)
        torch.testing.assert_close(given, expected.amax(-1), atol=0.1, rtol=0)
