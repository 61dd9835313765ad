"""Our method: tag the results first, then rank each result's candidate exams.

The light scorer knows the training data's words, and the neural one knows the language. Their chances are averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .corrections import corrected
from .examples import Example, Link
from .light import LightScorer
from .ranking import Reading, Thresholds, ranked_links
from .settings import Settings
from .tokens import Sentence

if TYPE_CHECKING:
    from .neural import NeuralScorer

LIGHT = Thresholds(result=0.2, best_pair=0.2, other_pair=0.25, other_pair_of_number=0.5)
WITH_ENCODER = Thresholds(result=0.45, best_pair=0.15, other_pair=0.35, other_pair_of_number=0.6)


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
        return [
            corrected(sentence, ranked_links(sentence, found, least))
            for sentence, *found in zip(sentences, *readings, strict=True)
        ]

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
