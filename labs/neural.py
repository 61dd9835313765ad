"""The ranker's neural scorer: a fine-tuned encoder under `Heads`."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from .augmenting import Swapper
from .encoder import WordEncoder, shuffled_batches
from .examples import TAGS, Example
from .heads import Heads
from .optimising import optimise
from .settings import DEFAULT_ENCODER, Settings
from .tokens import Sentence

DEPTH = 2 / 3  # of the encoder's layers are kept
FROZEN = 0.5  # of those
EPOCHS = 12
EMPTY_SHARE = 0.25  # of the sentences without a pair are seen in an epoch
SWAP = 0.3  # of the exams and results are replaced by others
BATCH_TOKENS = 300
ENCODER_RATE, HEAD_RATE = 1e-4, 2e-3


@dataclass
class NeuralScorer:
    encoder: WordEncoder
    heads: Heads

    @classmethod
    def fit(cls, examples: Sequence[Example], settings: Settings) -> Self:
        rng = random.Random(settings.seed)
        torch.manual_seed(settings.seed)
        encoder = WordEncoder.load(settings.encoder or DEFAULT_ENCODER, settings, DEPTH)
        scorer = cls(encoder, Heads(encoder.width).to(encoder.model.device))
        with encoder.mixed_precision():
            sample = [example.sentence for example in rng.sample(examples, min(len(examples), 100))]
            scorer.heads.standardise.fit(torch.cat(encoder.vectors(sample)))
        encoder.tune_above(FROZEN)
        rates = (encoder, ENCODER_RATE), (scorer.heads, HEAD_RATE)
        optimise("encoder", scorer._loss, _plan(examples, settings.epochs or EPOCHS, rng), rates, warmup=0.1)
        encoder.finish()
        scorer.heads.eval()
        return scorer

    def _loss(self, batch: Sequence[Example]) -> Tensor:
        with self.encoder.mixed_precision():
            vectors = self.encoder([self.encoder.pieces(example.sentence) for example in batch])
        states = self.heads.states(vectors)
        tags = torch.tensor([TAGS.index(tag) for example in batch for tag in example.tags()], device=states[0].device)
        loss = F.cross_entropy(self.heads.tag(torch.cat(states)), tags, reduction="sum")
        if found := self.heads.exam_logits(states, [example.results for example in batch]):
            heads = [(example.heads(r), len(example.sentence)) for example in batch for r in example.results]
            truth = loss.new_tensor([i in exams for exams, length in heads for i in range(length)])
            loss = loss + F.binary_cross_entropy_with_logits(torch.cat(found), truth, reduction="sum")
        return loss / BATCH_TOKENS

    @torch.no_grad()
    def read(self, sentences: Sequence[Sentence]) -> list["NeuralReading"]:
        return [NeuralReading(self.heads, state) for state in self.heads.states(self.encoder.vectors(sentences))]

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        save_file(self.heads.state_dict(), folder / "heads.safetensors")

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        encoder = WordEncoder.restore(folder / "encoder", settings)
        heads = Heads(encoder.width)
        heads.load_state_dict(load_file(folder / "heads.safetensors"))
        return cls(encoder, heads.to(encoder.model.device).eval())


class NeuralReading:
    def __init__(self, heads: Heads, state: Tensor) -> None:
        self.heads, self.state = heads, state
        chances = heads.tag(state).softmax(1)
        self.begins, self.continues = (chances[:, TAGS.index(tag)].tolist() for tag in ("B-result", "I-result"))

    @torch.no_grad()
    def exams(self, results: Sequence[range]) -> list[list[float]]:
        return [logits.sigmoid().tolist() for logits in self.heads.exam_logits([self.state], [results])]


def _plan(examples: Sequence[Example], epochs: int, rng: random.Random) -> list[list[list[Example]]]:
    """Each epoch's batches. Every sentence without a pair gets its turn."""
    linked, empty = [e for e in examples if e.links], [e for e in examples if not e.links]
    rng.shuffle(empty)
    swapper, turns, plan = Swapper(linked), round(1 / EMPTY_SHARE), []
    for epoch in range(epochs):
        chosen = [swapper(example, SWAP, rng) for example in linked] + empty[epoch % turns :: turns]
        batches = shuffled_batches([len(example.sentence) for example in chosen], BATCH_TOKENS, rng)
        plan.append([[chosen[i] for i in batch] for batch in batches])
    return plan
