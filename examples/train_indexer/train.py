"""Gives a Llama a trained indexer in each layer: a dense warm-up, then a sparse stage. The Llama stays frozen.

python examples/train_indexer/train.py
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import picture
import torch
import transformers
from indexer import Indexer, Layer
from model import Model
from torch import Tensor

import ascend_attention as aa

ROOT = Path(__file__).resolve().parents[2]
WARM_UP_RATE, SPARSE_RATE = 5e-3, 1e-3
MEASUREMENTS = 6  # In each stage.


class Yardstick:
    """How much of dense attention's probability falls on a selection, over the last quarter of a text's rows."""

    def __init__(self, layers: Sequence[Layer], count: int) -> None:
        self.layers, self.count, self.rows = layers, count, layers[0].query.shape[1] // 4
        self.probabilities = [self._probabilities(layer) for layer in layers]

    def _probabilities(self, layer: Layer) -> Tensor:
        """[rows, N2, keys], averaged over the heads of each key head."""
        query, key = layer.query[0, -self.rows :].float(), layer.key[0].float()
        logits = torch.einsum("rngd,knd->ngrk", torch.unflatten(query, 1, (key.shape[1], -1)), key) * layer.scale
        is_later = torch.ones(logits.shape[-2:], dtype=torch.bool).triu(len(key) - self.rows + 1)
        return logits.masked_fill(is_later, -torch.inf).softmax(-1).mean(1).transpose(0, 1)

    def _captured(self, picks: Sequence[Tensor]) -> float:
        pairs = zip(self.probabilities, picks, strict=True)
        return fmean(float(each.gather(-1, at[0, -self.rows :].long()).sum(-1).mean()) for each, at in pairs)

    def of_indexers(self, indexers: Sequence[Indexer]) -> float:
        pairs = zip(indexers, self.layers, strict=True)
        return self._captured([indexer.picks(layer.hidden, self.count) for indexer, layer in pairs])

    def of_stand_in(self) -> float:
        def picks(query: Tensor, key: Tensor) -> Tensor:
            centred = key.float() - key[:, : self.count].float().mean(1, keepdim=True)
            weights = torch.ones(query.shape[:-1])
            return aa.lightning_indexer(query.half(), centred.half(), weights, sparse_count=self.count)[0]

        return self._captured([picks(layer.query[:, -self.rows :], layer.key) for layer in self.layers])

    def of_the_best(self) -> float:
        return self._captured([each.topk(self.count).indices[None] for each in self.probabilities])


def train(
    indexers: Sequence[Indexer], texts: Sequence[Sequence[Layer]], steps: int, rate: float, count: int | None
) -> Iterator[float]:
    """Yields each step's loss. The layers learn apart, since each has its own inputs and its own target."""
    optimizer = torch.optim.Adam([each for indexer in indexers for each in indexer.parameters()], rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, steps)
    for layers in islice(cycle(texts), steps):
        losses = []
        for indexer, layer in zip(indexers, layers, strict=True):
            loss = indexer.loss(layer, count)
            loss.backward()  # type: ignore[no-untyped-call]
            losses.append(loss.item())
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        yield fmean(losses)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Llama's name or folder")
    parser.add_argument("--train", type=Path, nargs="+", help="training texts, in place of this project's guides")
    parser.add_argument("--held-out", type=Path, nargs="+", help="texts to judge by, in place of tests/data/texts")
    parser.add_argument("--tokens", type=int, default=1024, help="of each sequence")
    parser.add_argument("--sparse-count", type=int, default=64, help="the keys that a row picks")
    parser.add_argument("--sequences", type=int, nargs=2, default=[6, 3], help="for the warm-up and the sparse stage")
    parser.add_argument("--steps", type=int, nargs=2, default=[42, 12], help="likewise")
    parser.add_argument("--output", type=Path, default=Path("indexer_training.png"), help="the picture")
    args = parser.parse_args()
    if not 1 <= args.sparse_count <= args.tokens // 2 or args.tokens < 4 or min(*args.sequences, *args.steps) < 1:
        parser.error("every number must be positive, with --tokens at least 4 and at least twice --sparse-count")
    return args


def read_texts(args: argparse.Namespace) -> tuple[list[Tensor], dict[str, Tensor]]:
    """The training sequences in a random order, and the start of each held-out text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)

    def sequences(paths: Sequence[Path], needed: int) -> list[Tensor]:
        ids = tokenizer.encode("\n".join(path.read_text(encoding="utf-8-sig") for path in paths), verbose=False)
        if len(ids) < needed * args.tokens:
            raise SystemExit(f"{', '.join(map(str, paths))}: {len(ids)} tokens; needed: {needed * args.tokens}")
        return list(torch.tensor(ids).unfold(0, args.tokens, args.tokens)[:, None])

    training = sequences(args.train or sorted(ROOT.glob("docs/guide/*.md")), sum(args.sequences))
    order = torch.randperm(len(training), generator=torch.Generator().manual_seed(0))[: sum(args.sequences)]
    held_out = args.held_out or [ROOT / f"tests/data/texts/{name}.txt" for name in ("story", "manual")]
    return [training[index] for index in order], {path.name: sequences([path], 1)[0] for path in held_out}


def main() -> None:
    args = parse_arguments()
    count, (warm_up_steps, sparse_steps) = args.sparse_count, args.steps
    training, held_out = read_texts(args)
    model = Model(args.model, count)
    judged_by = next(iter(held_out))
    yardstick = Yardstick(model.record(held_out[judged_by]), count)

    def report(name: str, mass: float, perplexities: Sequence[float]) -> None:
        print(f"{name:<24}{mass:>10.1%}", *(f"{each:>14.3f}" for each in perplexities), flush=True)

    def report_indexers(name: str) -> None:
        report(name, masses[-1][1], [model.perplexity(ids, indexers) for ids in held_out.values()])

    def run_stage(texts: Sequence[Sequence[Layer]], steps: int, rate: float, picks: int | None) -> picture.Curve:
        start, losses = masses[-1][0], []
        for step, loss in enumerate(train(indexers, texts, steps, rate, picks), start=1):
            losses.append((start + step, loss))
            if step % max(steps // MEASUREMENTS, 1) == 0 or step == steps:
                masses.append((start + step, yardstick.of_indexers(indexers)))
        return losses

    print(f"k = {count} of {args.tokens} tokens: the attention that is captured on {judged_by}, and perplexities")
    print(f"{'Selection':<24}{'Captured':>10}", *(f"{name:>14}" for name in held_out))
    report("Dense", 1, [model.perplexity(ids) for ids in held_out.values()])
    stand_in, best = yardstick.of_stand_in(), yardstick.of_the_best()
    report("Stand-in", stand_in, [model.stand_in_perplexity(ids) for ids in held_out.values()])

    # The model is frozen, so one pass over a text serves all steps of a stage.
    texts = [model.record(ids) for ids in training[: args.sequences[0]]]
    indexers = model.new_indexers(texts[0])
    masses = [(0, yardstick.of_indexers(indexers))]
    report_indexers("Indexer, untrained")
    dense_losses = run_stage(texts, warm_up_steps, WARM_UP_RATE, None)
    report_indexers("After the warm-up")

    texts.clear()
    texts += [model.record(ids, indexers) for ids in training[args.sequences[0] :]]
    sparse_losses = run_stage(texts, sparse_steps, SPARSE_RATE, count)
    report_indexers("After the sparse stage")

    for name, losses in (("warm-up", dense_losses), ("sparse stage", sparse_losses)):
        print(f"The loss of the {name} went from {losses[0][1]:.3f} to {losses[-1][1]:.3f}")
    ends = (0, warm_up_steps + sparse_steps)
    charts: dict[str, dict[str, picture.Curve]] = {
        "KL loss on the training text, mean of the layers": {
            "Over all keys": dense_losses,
            "Over the picks": sparse_losses,
        },
        f"Attention captured by {count} picks, on {judged_by}": {
            "Trained indexer": masses,
            "Stand-in selection": [(step, stand_in) for step in ends],
            "Best possible picks": [(step, best) for step in ends],
        },
    }
    picture.save(args.output, charts, warm_up_steps)
    print(f"The best picks would capture {best:.1%}. Wrote {args.output}")


if __name__ == "__main__":
    main()
