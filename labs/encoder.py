"""Any BERT-like encoder, as a reader of our tokens."""

import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModel, AutoTokenizer

from cxrmate.files.libraries import choose_device, choose_dtype, quiet

from .settings import Settings
from .tokens import Sentence

MAX_PIECES = 512
READING_TOKENS = 1500  # in a batch without gradients


class Pieces(NamedTuple):
    """A sentence as the encoder takes it."""

    windows: list[Tensor]  # ids; more than one if the sentence is too long for the encoder
    shares: Tensor  # (tokens, pieces of all windows): 1 where a piece spells a part of a token


class WordEncoder(nn.Module):
    def __init__(self, name: str, model: Any, tokenizer: Any, dtype: str | None) -> None:
        super().__init__()
        self.name, self.model, self.tokenizer = name, model, tokenizer
        self.width: int = model.config.hidden_size
        # RoBERTa's positions begin at 2.
        self.limit = min(MAX_PIECES, tokenizer.model_max_length, model.config.max_position_embeddings - 2)
        self.mixed = choose_dtype(dtype or "auto", model.device) == "bfloat16"

    @classmethod
    def load(cls, name: str | Path, settings: Settings, depth: float = 1.0, kind: Any = AutoModel) -> Self:
        """Keeps the lowest `depth` of the layers."""
        device = choose_device(settings.device)
        with quiet():
            config, tokenizer = AutoConfig.from_pretrained(name), AutoTokenizer.from_pretrained(name)
            if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or config.is_encoder_decoder:
                raise ValueError(f"{name}: not a BERT-like text encoder")
            config.num_hidden_layers = max(1, round(config.num_hidden_layers * depth))
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: config.num_hidden_layers]
            model = kind.from_pretrained(name, config=config, dtype=torch.float32, use_kernels=False)
        return cls(str(name), model.to(device), tokenizer, settings.dtype).eval()

    @classmethod
    def restore(cls, folder: Path, settings: Settings) -> Self:
        """What `save` wrote, for reading."""
        if not folder.is_dir():  # transformers would ask the Hub for it
            raise ValueError(f"{folder} is missing")
        dtype = choose_dtype(settings.dtype or "float32", choose_device(settings.device))
        return cls.load(folder, settings).to(getattr(torch, dtype))

    def tune_above(self, share: float) -> None:
        """Readies only the layers above the lowest `share` for training. Shared layers, as in ALBERT, stay frozen."""
        self.requires_grad_(False)
        count = self.model.config.num_hidden_layers
        layers = next((list(m) for m in self.model.modules() if isinstance(m, nn.ModuleList) and len(m) == count), [])
        for layer in layers[round(count * share) :]:
            layer.requires_grad_(True)
            for module in layer.modules():
                module.training = isinstance(module, nn.Dropout)  # dropout inside attention would cost its fused kernel
        for module in self.modules():
            if self.mixed and isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.bfloat16()  # once, and not in every step

    def finish(self) -> None:
        """Ends training. The weights are rounded as `save` stores them, so that a loaded model reads the same."""
        self.model = self.model.base_model
        self.half().float().eval().requires_grad_(False)

    def save(self, folder: Path) -> None:
        with quiet():
            self.model.save_pretrained(folder, state_dict={k: t.half() for k, t in self.model.state_dict().items()})
            self.tokenizer.save_pretrained(folder)

    def pieces(self, sentence: Sentence) -> Pieces:
        text, spans = "", []
        for token in sentence:
            text += " " * (token.spaced and bool(text)) + token.word
            spans.append((len(text) - len(token.word), len(text)))
        options = {"return_overflowing_tokens": True, "return_offsets_mapping": True, "split_special_tokens": True}
        found = self.tokenizer(text, truncation=True, max_length=self.limit, **options)
        theirs = torch.tensor([span for window in found["offset_mapping"] for span in window]).view(-1, 2)
        ours = torch.tensor(spans)[:, None]
        shares = (theirs[:, 0] < ours[..., 1]) & (ours[..., 0] < theirs[:, 1])
        return Pieces(list(map(torch.tensor, found["input_ids"])), shares)

    def padded(self, windows: Sequence[Tensor]) -> dict[str, Tensor]:
        ids = pad_sequence(list(windows), True, self.tokenizer.pad_token_id).to(self.model.device)
        mask = pad_sequence([torch.ones_like(window) for window in windows], True).to(self.model.device)
        return {"input_ids": ids, "attention_mask": mask}

    def forward(self, batch: Sequence[Pieces]) -> list[Tensor]:
        """For each sentence (tokens, width): the mean of each token's pieces."""
        inputs = self.padded([window for pieces in batch for window in pieces.windows])
        hidden = self.model.base_model(**inputs).last_hidden_state[inputs["attention_mask"].bool()]
        vectors = []
        for pieces, rows in zip(batch, hidden.split([pieces.shares.shape[1] for pieces in batch]), strict=True):
            shares = pieces.shares.to(rows)
            vectors.append((shares @ rows).float() / shares.sum(1, keepdim=True).clamp(min=1))
        return vectors

    @torch.no_grad()
    def vectors(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """As `forward`, in batches of like lengths."""
        found: dict[int, Tensor] = {}
        for batch in batches(list(map(len, sentences)), READING_TOKENS):
            found |= zip(batch, self([self.pieces(sentences[i]) for i in batch]), strict=True)
        return [found[i] for i in range(len(sentences))]

    def mixed_precision(self) -> AbstractContextManager[Any]:
        """For training."""
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.mixed)


def batches(lengths: Sequence[float], budget: int) -> Iterator[list[int]]:
    """Indices, from the shortest up, in batches of at most `budget` when padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def shuffled_batches(lengths: Sequence[int], budget: int, rng: random.Random) -> list[list[int]]:
    """As `batches`, in a random order. The lengths are blurred, so that a batch has new members each time."""
    found = list(batches([length * rng.uniform(0.85, 1.15) for length in lengths], budget))
    rng.shuffle(found)
    return found
