"""New training sentences: exams and results change places with others of their kind, and lists of exams grow."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .examples import Example
from .tokens import Sentence, Token, has_number

COMMA = Token(0, 0, ",", False)
MOST_ADDED = 3  # exams put before one exam of a list


class Swapper:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.mentions: dict[tuple[bool, bool], list[Sentence]] = defaultdict(list)
        for example in examples:
            for span, kind in _mentions(example):
                self.mentions[kind].append(example.sentence[span.start : span.stop])
        self.exams = self.mentions[True, True] + self.mentions[True, False]

    def __call__(self, example: Example, chance: float, rng: random.Random) -> Example:
        """The new tokens' offsets mean nothing."""
        old, last = example.sentence, 0
        new: Sentence = []
        moved: dict[range, list[range]] = defaultdict(list)
        exam_counts = Counter(result for result, _ in example.links)
        listed = {exam for result, exam in example.links if exam_counts[result] > 1}
        for span, kind in sorted(dict(_mentions(example)).items(), key=lambda item: item[0].start):
            if span.start < last:  # overlapping mentions
                return example
            items = [rng.choice(self.mentions[kind]) if rng.random() < chance else old[span.start : span.stop]]
            if span in listed and kind == (True, False) and rng.random() < chance:
                items = rng.choices(self.exams, k=rng.randint(1, MOST_ADDED)) + items
            new += old[last : span.start]
            for place, tokens in enumerate(items):
                new += [COMMA] * bool(place) + [tokens[0]._replace(spaced=bool(place) or old[span.start].spaced)]
                new += tokens[1:]
                moved[span].append(range(len(new) - len(tokens), len(new)))
            last = span.stop
        links = [(moved[result][0], item) for result, exam in example.links for item in moved[exam]]
        return Example(new + old[last:], links)


def _mentions(example: Example) -> Iterator[tuple[range, tuple[bool, bool]]]:
    """Each span and its kind: whether it is an exam, and whether the result holds a number."""
    for result, exam in example.links:
        numeric = has_number(example.sentence, result)
        yield result, (False, numeric)
        yield exam, (True, numeric)
