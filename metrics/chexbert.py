"""CheXbert-F1: label F1 on the CheXbert model (Smit et al., 2020)."""

from collections.abc import Sequence

import torch
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from cxrmate.files.checkpoints import read_checkpoint

from .base import Metric, Reader
from .encoder import Encoder, inference
from .label_f1 import LabelF1, Labelled
from .labeller import LABELS
from .registry import Options
from .weights import digest, find_weights, from_pretrained, load_part

ENCODER = "google-bert/bert-base-uncased"
FIVE = ("Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion")
STATED = (1, 3)  # of the classes: not mentioned, positive, negative, uncertain. No Finding has only the first two.


class CheXbert:
    def __init__(self, options: Options) -> None:
        path = find_weights("CheXbert", "chexbert.pth", options)
        checkpoint = read_checkpoint(path)
        if not isinstance(checkpoint, dict) or "model_state_dict" not in checkpoint:
            raise ValueError(f"{path}: not a CheXbert checkpoint (it has no model_state_dict)")
        state = {key.removeprefix("module."): value for key, value in checkpoint["model_state_dict"].items()}
        self.tokenizer = from_pretrained(AutoTokenizer, ENCODER, options)
        bert = AutoModel.from_config(from_pretrained(AutoConfig, ENCODER, options), dtype=torch.float32)
        width = bert.config.hidden_size
        self.heads = nn.ModuleList(nn.Linear(width, 2 if label == "No Finding" else 4) for label in LABELS)
        load_part(bert, state, "bert.", path)
        load_part(self.heads, state, "linear_heads.", path)
        self.encode = Encoder(bert, options)
        self.heads.to(self.encode.device)
        self.digest = digest(path)

    @inference()
    def __call__(self, texts: list[str]) -> list[Labelled]:
        ids = self.tokenizer(texts, truncation=True, max_length=512)["input_ids"]
        first = torch.stack([states[0] for states in self.encode(ids)])
        classes = torch.stack([head(first).argmax(1) for head in self.heads], 1).tolist()
        return [
            (frozenset(label for label, found in zip(LABELS, row, strict=True) if found in STATED), bool(text))
            for text, row in zip(texts, classes, strict=True)
        ]


def load(names: Sequence[str], options: Options) -> list[Metric]:
    model = CheXbert(options)
    read = Reader(model)
    settings = {"text": "rrg24", "weights": model.digest, "dtype": model.encode.precision}
    return [LabelF1(name, read, FIVE if "-5-" in name else LABELS, **settings) for name in names]
