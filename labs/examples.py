"""Labelled documents as labelled sentences, and tags back to spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .documents import Document, Span
from .tokens import Sentence, sentences

TAGS = "O", "B-result", "I-result", "B-exam", "I-exam"

Link = tuple[range, range]  # the tokens of a result, and of its exam


class Example(NamedTuple):
    sentence: Sentence
    links: list[Link]

    @property
    def results(self) -> list[range]:
        return sorted({result for result, _ in self.links}, key=lambda result: (result.start, result.stop))

    def heads(self, result: range) -> set[int]:
        """The first token of each of a result's exams."""
        return {exam.start for other, exam in self.links if other == result}

    def tags(self) -> list[str]:
        tags = ["O"] * len(self.sentence)
        for kind, spans in (("exam", [exam for _, exam in self.links]), ("result", self.results)):
            for span in spans:
                tags[span.start : span.stop] = [f"B-{kind}"] + [f"I-{kind}"] * (len(span) - 1)
        return tags


def examples(documents: Iterable[Document]) -> Iterator[Example]:
    """A span takes every token that it touches. A pair that crosses our sentences teaches nothing."""
    for document in documents:
        pairs = sorted(set(document.pairs))
        starts = [pair.result.start for pair in pairs]
        last = 0
        for sentence in sentences(document.text):
            here = pairs[bisect_left(starts, last) : bisect_left(starts, sentence[-1].end)]
            links = [(_touched(sentence, pair.result), _touched(sentence, pair.exam)) for pair in here]
            yield Example(sentence, [link for link in links if all(link)])
            last = sentence[-1].end


def tagged(tags: Sequence[str], kind: str) -> list[range]:
    """An I tag that continues nothing begins a span."""
    spans: list[range] = []
    for index, tag in enumerate(tags):
        if tag == f"I-{kind}" and spans and spans[-1].stop == index:
            spans[-1] = range(spans[-1].start, index + 1)
        elif tag[2:] == kind:
            spans.append(range(index, index + 1))
    return spans


def _touched(sentence: Sentence, span: Span) -> range:
    first = bisect_right(sentence, span.start, key=lambda token: token.end)
    return range(first, bisect_left(sentence, span.end, key=lambda token: token.start))
