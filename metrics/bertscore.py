"""BERTScore as RRG24 set it: DistilBERT's fifth layer, no idf, rescaled."""

import hashlib
from collections.abc import Sequence

import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from .base import Metric, Reader
from .encoder import Encoder, inference
from .registry import Options
from .weights import from_pretrained

MODEL = "distilbert/distilbert-base-uncased"
LAYER = 5
BASELINE = 0.66620487  # bert-score's mean F between unrelated English sentences, for this model and layer


class BertScore(Metric):
    english_only = True

    @inference()
    def compare(self, prediction: torch.Tensor, reference: torch.Tensor) -> list[float]:
        raw = 0.0  # for an empty text, which is CLS and SEP alone
        if min(len(prediction), len(reference)) > 2:
            similarity = prediction @ reference.T
            # CLS and SEP can be matched, but do not count as words that need a match.
            precision, recall = similarity[1:-1].amax(1).mean(), similarity[:, 1:-1].amax(0).mean()
            raw = float(2 * precision * recall / (precision + recall))
        return [(min(raw, 1.0) - BASELINE) / (1 - BASELINE)]


def load(names: Sequence[str], options: Options) -> list[Metric]:
    tokenizer = from_pretrained(AutoTokenizer, MODEL, options)
    model = from_pretrained(AutoModelForMaskedLM, MODEL, options).base_model
    del model.transformer.layer[LAYER:]
    weights = hashlib.sha256(b"".join(each.float().numpy().tobytes() for each in model.state_dict().values()))
    encode = Encoder(model, options)

    def embed(texts: list[str]) -> list[torch.Tensor]:
        ids = tokenizer(texts, truncation=True, max_length=512)["input_ids"]
        return [torch.nn.functional.normalize(states, dim=1).cpu() for states in encode(ids)]

    read = Reader(embed, size=1024)
    settings = {"model": MODEL, "layer": LAYER, "idf": "no", "baseline": BASELINE}
    settings |= {"weights": weights.hexdigest()[:12], "dtype": encode.precision}
    return [BertScore(name, read, text="rrg24", **settings) for name in names]
