"""The ranker's light scorer: one CRF tags the results, and another scores each result's candidate exams."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .crf import CRF, Features
from .examples import Example
from .light_features import Layout, Lexicon, View, candidates, link_features, tag_features
from .tokens import Sentence

TAGGER = {"c1": 0.02, "c2": 0.3, "max_iterations": 100}
LINKER = {"c1": 0.02, "c2": 1.0, "max_iterations": 100}


@dataclass
class LightScorer:
    lexicon: Lexicon
    tagger: CRF
    linker: CRF

    @classmethod
    def fit(cls, documents: Sequence[Sequence[Example]]) -> Self:
        """A document's features use the lexicon of the other documents, as a new document's will."""
        lexicon = Lexicon.of(example for document in documents for example in document)
        viewed = [
            (example, View.of(example.sentence, others))
            for document in documents
            for others in [lexicon.without(Lexicon.of(document))]
            for example in document
        ]
        tagger = CRF.fit(((tag_features(view), example.tags()) for example, view in viewed), **TAGGER)
        linker = CRF.fit((sequence for pair in viewed for sequence in _link_sequences(*pair)), **LINKER)
        return cls(lexicon, tagger, linker)

    def read(self, sentences: Sequence[Sentence]) -> list["LightReading"]:
        return [LightReading(self, sentence) for sentence in sentences]

    def save(self, folder: Path) -> None:
        self.tagger.save(folder / "results.crf")
        self.linker.save(folder / "exams.crf")
        (folder / "lexicon.json").write_text(json.dumps(self.lexicon._asdict(), sort_keys=True))

    @classmethod
    def load(cls, folder: Path) -> Self:
        counts = json.loads((folder / "lexicon.json").read_bytes())
        lexicon = Lexicon(Counter(counts["seen"]), Counter(counts["exams"]))
        return cls(lexicon, CRF.load(folder / "results.crf"), CRF.load(folder / "exams.crf"))


class LightReading:
    def __init__(self, scorer: LightScorer, sentence: Sentence) -> None:
        self.linker, self.sentence, self.view = scorer.linker, sentence, View.of(sentence, scorer.lexicon)
        self.begins, self.continues = scorer.tagger.marginals(tag_features(self.view), "B-result", "I-result")

    def exams(self, results: Sequence[range]) -> list[list[float]]:
        chances = [[0.0] * len(self.sentence) for _ in results]
        layout = Layout.of(self.view, results)
        for result, row in zip(results, chances, strict=True):
            if places := candidates(self.sentence, result):
                [found] = self.linker.marginals(link_features(layout, result, places), "exam")
                for place, chance in zip(places, found, strict=True):
                    row[place] = chance
        return chances


def _link_sequences(example: Example, view: View) -> Iterator[tuple[Features, list[str]]]:
    layout = Layout.of(view, example.results)
    for result in example.results:
        if places := candidates(example.sentence, result):
            heads = example.heads(result)
            yield link_features(layout, result, places), ["exam" if i in heads else "O" for i in places]
