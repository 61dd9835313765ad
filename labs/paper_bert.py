"""The paper's second system: an encoder adapted to clinical text, frozen under a linear head, then its linking rule."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM, DataCollatorForLanguageModeling

from .encoder import WordEncoder, shuffled_batches
from .examples import TAGS, Example, Link
from .inputs import documents as read_documents
from .linking import nearest_links
from .optimising import optimise
from .settings import DEFAULT_ENCODER, Settings
from .tokens import Sentence, sentences

ADAPTATION_EPOCHS, ADAPTATION_RATE, ADAPTATION_PIECES = 3, 2e-5, 1500
HEAD_EPOCHS, HEAD_RATE, HEAD_TOKENS = 50, 1e-3, 200
IGNORED = -100


@dataclass
class PaperBERT:
    encoder: WordEncoder
    head: nn.Linear

    @classmethod
    def fit(cls, documents: Sequence[Sequence[Example]], settings: Settings) -> Self:
        rng = random.Random(settings.seed)
        torch.manual_seed(settings.seed)
        examples = [example for document in documents for example in document]
        labelled = [example.sentence for example in examples]
        more = [s for document in read_documents(settings.adaptation_text or ()) for s in sentences(document.text)]
        encoder = WordEncoder.load(settings.encoder or DEFAULT_ENCODER, settings, kind=AutoModelForMaskedLM)
        if epochs := ADAPTATION_EPOCHS if settings.adaptation_epochs is None else settings.adaptation_epochs:
            adapt(encoder, labelled + more, epochs, rng)
        encoder.finish()

        with encoder.mixed_precision():
            vectors = encoder.vectors(labelled)
        tags = [torch.tensor(list(map(TAGS.index, e.tags())), device=encoder.model.device) for e in examples]
        head = nn.Linear(encoder.width, len(TAGS), device=encoder.model.device)

        def loss(batch: list[int]) -> Tensor:
            return F.cross_entropy(head(torch.cat([vectors[i] for i in batch])), torch.cat([tags[i] for i in batch]))

        lengths = list(map(len, labelled))
        plan = [shuffled_batches(lengths, HEAD_TOKENS, rng) for _ in range(settings.epochs or HEAD_EPOCHS)]
        optimise("head", loss, plan, [(head, HEAD_RATE)])
        return cls(encoder, head)

    @torch.no_grad()
    def links(self, sentences: Sequence[Sentence]) -> list[list[Link]]:
        best = (self.head(vectors).argmax(1).tolist() for vectors in self.encoder.vectors(sentences))
        return [nearest_links([TAGS[index] for index in indices]) for indices in best]

    def describe(self) -> dict[str, Any]:
        return {"encoder": self.encoder.name}

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        save_file(self.head.state_dict(), folder / "head.safetensors")

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        encoder = WordEncoder.restore(folder / "encoder", settings)
        head = nn.Linear(encoder.width, len(TAGS), device=encoder.model.device)
        head.load_state_dict(load_file(folder / "head.safetensors"))
        return cls(encoder, head)


def adapt(encoder: WordEncoder, text: Sequence[Sentence], epochs: int, rng: random.Random) -> None:
    """Masked language modelling, with new masks in each epoch.

    The vocabulary's embeddings stay frozen. They are two thirds of XLM-R, and would double the time and the memory.
    """
    encoder.model.get_input_embeddings().requires_grad_(False)
    windows = [window for sentence in text for window in encoder.pieces(sentence).windows]
    masker = DataCollatorForLanguageModeling(encoder.tokenizer)

    def loss(batch: list[int]) -> Tensor:
        inputs = encoder.padded([windows[i] for i in batch])
        ids, labels = (t.to(encoder.model.device) for t in masker.torch_mask_tokens(inputs["input_ids"].cpu()))
        masked = labels != IGNORED

        def keep_masked(module: Any, arguments: Any, output: Any) -> None:
            """The output layer, which can be most of the work, then runs only where there is a label."""
            output.last_hidden_state = output.last_hidden_state[masked][None]

        with encoder.model.base_model.register_forward_hook(keep_masked), encoder.mixed_precision():
            logits = encoder.model(**inputs | {"input_ids": ids}).logits[0]
        return F.cross_entropy(logits.float(), labels[masked], reduction="sum") / masked.sum().clamp(min=1)

    encoder.train()
    plan = [shuffled_batches(list(map(len, windows)), ADAPTATION_PIECES, rng) for _ in range(epochs)]
    optimise("adaptation", loss, plan, [(encoder, ADAPTATION_RATE)])
