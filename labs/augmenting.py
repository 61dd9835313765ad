"""New training sentences: exams and results change places with others of their kind."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .examples import Example
from .tokens import Sentence


class Swapper:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.mentions: dict[tuple[bool, bool], list[Sentence]] = defaultdict(list)
        for example in examples:
            for span, kind in _mentions(example):
                self.mentions[kind].append(example.sentence[span.start : span.stop])

    def __call__(self, example: Example, chance: float, rng: random.Random) -> Example:
        """The new tokens' offsets mean nothing."""
        old, new, moved, last = example.sentence, [], {}, 0
        for span, kind in sorted(dict(_mentions(example)).items(), key=lambda item: item[0].start):
            if span.start < last:  # overlapping mentions
                return example
            tokens = rng.choice(self.mentions[kind]) if rng.random() < chance else old[span.start : span.stop]
            new += [*old[last : span.start], tokens[0]._replace(spaced=old[span.start].spaced), *tokens[1:]]
            moved[span], last = range(len(new) - len(tokens), len(new)), span.stop
        return Example(new + old[last:], [(moved[result], moved[exam]) for result, exam in example.links])


def _mentions(example: Example) -> Iterator[tuple[range, tuple[bool, bool]]]:
    """Each span and its kind: whether it is an exam, and whether the result holds a number."""
    for result, exam in example.links:
        numeric = any(example.sentence[i].word[0].isdigit() for i in result)
        yield result, (False, numeric)
        yield exam, (True, numeric)
