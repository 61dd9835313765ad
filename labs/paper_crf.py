"""The paper's first system: one CRF for exams and results, then its linking rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .crf import CRF
from .examples import Example, Link
from .linking import nearest_links
from .resources import Resources
from .settings import Settings
from .tokens import Sentence

# The paper does not define its flag. This takes a short word with a capital after its first letter, or like Hb.
ABBREVIATION = re.compile(r"(?=.{2,7}$)[A-Za-z].*[A-Z].*|[A-Z][b-df-hj-np-tv-z]\d?")


@dataclass
class PaperCRF:
    resources: Resources
    crf: CRF

    @classmethod
    def fit(cls, documents: Sequence[Sequence[Example]], settings: Settings) -> Self:
        examples = [example for document in documents for example in document]
        sentences = [example.sentence for example in examples]
        resources = Resources.gather(settings, sentences)
        sequences = zip(features(sentences, resources), (example.tags() for example in examples), strict=True)
        return cls(resources, CRF.fit(sequences, c1=0.03, c2=0.02, max_iterations=200))

    def links(self, sentences: Sequence[Sentence]) -> list[list[Link]]:
        return [nearest_links(self.crf.tag(rows)) for rows in features(sentences, self.resources)]

    def describe(self) -> dict[str, Any]:
        return {"resources": self.resources.used()}

    def save(self, folder: Path) -> None:
        self.crf.save(folder / "tags.crf")
        self.resources.save(folder / "resources.json")

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        resources = Resources.load(folder / "resources.json")
        if settings.spacy and not resources.spacy:
            raise ValueError("it was trained without spaCy")
        resources.spacy = str(settings.spacy) if settings.spacy else resources.spacy
        return cls(resources, CRF.load(folder / "tags.crf"))


def features(sentences: Sequence[Sentence], resources: Resources) -> list[list[list[str]]]:
    """Each token has its own features and both its neighbours'."""
    found = []
    for sentence, looked_up in zip(sentences, resources.features(sentences), strict=True):
        own = [["edge"], *(_internal(t.word) + more for t, more in zip(sentence, looked_up, strict=True)), ["edge"]]
        found.append(
            [["bias", *(f"{k}:{name}" for k in (-1, 0, 1) for name in own[i + k])] for i in range(1, len(own) - 1)]
        )
    return found


def _internal(word: str) -> list[str]:
    flags = {
        "upper": word.isupper(),
        "title": word.istitle(),
        "digit": word.isdigit(),
        "math": any(sign in word for sign in "<%=>#/+"),
        "abbreviation": ABBREVIATION.fullmatch(word),
    }
    return [f"word={word.lower()}", f"prefix={word[:3]}", f"suffix={word[-3:]}", *filter(flags.get, flags)]
