"""Our method: tag the results first, then rank each result's candidate exams.

The light scorer knows the training data's words, and the neural one knows the language. Their chances are averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .examples import Example, Link
from .light import LightScorer
from .ranking import Reading, Thresholds, ranked_links
from .settings import Settings
from .tokens import Sentence

if TYPE_CHECKING:
    from .neural import NeuralScorer

LIGHT, WITH_ENCODER = Thresholds(0.2, 0.2, 0.25, 0.5), Thresholds(0.45, 0.15, 0.35, 0.6)


@dataclass
class Ranker:
    light: LightScorer
    neural: "NeuralScorer | None"

    @classmethod
    def fit(cls, documents: Sequence[Sequence[Example]], settings: Settings) -> Self:
        if settings.light:
            return cls(LightScorer.fit(documents), None)
        from .neural import NeuralScorer

        neural = NeuralScorer.fit([example for document in documents for example in document], settings)
        return cls(LightScorer.fit(documents), neural)

    def links(self, sentences: Sequence[Sentence]) -> list[list[Link]]:
        readings: list[Sequence[Reading]] = [scorer.read(sentences) for scorer in (self.light, self.neural) if scorer]
        least = WITH_ENCODER if self.neural else LIGHT
        return [ranked_links(sentence, found, least) for sentence, *found in zip(sentences, *readings, strict=True)]

    def describe(self) -> dict[str, Any]:
        return {"encoder": self.neural and self.neural.encoder.name}

    def save(self, folder: Path) -> None:
        self.light.save(folder)
        if self.neural:
            self.neural.save(folder)

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        if settings.light:
            return cls(LightScorer.load(folder), None)
        from .neural import NeuralScorer

        return cls(LightScorer.load(folder), NeuralScorer.load(folder, settings))
