"""A linear-chain CRF, trained and run by CRFsuite."""

import hashlib
import tempfile
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pycrfsuite

Features = Sequence[Sequence[str]]  # the names that hold for each token


class CRF:
    def __init__(self, weights: bytes) -> None:
        self._weights = weights  # CRFsuite reads them in place
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(weights)
        self._labels = set(self._tagger.labels())
        self._lock = threading.Lock()  # a tagger holds its sequence between calls

    @classmethod
    def fit(cls, sequences: Iterable[tuple[Features, Sequence[str]]], **parameters: Any) -> Self:
        """By L-BFGS, with all transitions."""
        trainer = pycrfsuite.Trainer("lbfgs", {**parameters, "feature.possible_transitions": True}, verbose=False)
        for features, tags in sequences:
            trainer.append(features, tags)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(str(Path(folder, "weights")))
            return cls(Path(folder, "weights").read_bytes())

    def tag(self, features: Features) -> list[str]:
        with self._lock:
            return self._tagger.tag(features)

    def marginals(self, features: Features, *labels: str) -> list[list[float]]:
        """For each label, its probability at each token."""
        places, marginal = range(len(features)), self._tagger.marginal
        with self._lock:
            self._tagger.set(features)
            return [[marginal(label, i) if label in self._labels else 0.0 for i in places] for label in labels]

    def save(self, path: Path) -> None:
        """CRFsuite's format, then its SHA-256: CRFsuite itself crashes on a damaged file."""
        path.write_bytes(self._weights + hashlib.sha256(self._weights).digest())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = path.read_bytes()
        if hashlib.sha256(content[:-32]).digest() != content[-32:]:
            raise ValueError(f"{path}: the file is damaged")
        return cls(content[:-32])
