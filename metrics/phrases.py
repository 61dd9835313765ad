"""Cutting a sentence into phrases, and finding the findings and the cues in each."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from . import lexicon, sizes
from .cues import CUES, Cue

JOINTS = Cue.COMMA, Cue.AND, Cue.ASIDE, Cue.STOP
IGNORED = "ignored"


class Size(NamedTuple):
    """The heart or the mediastinum, which is a finding only by what is said of its size."""

    label: str


_PATTERNS: list[tuple[Cue | Size | str, str]] = [
    (lexicon.OTHER, lexicon.ELSEWHERE),
    (IGNORED, lexicon.NOT_FINDINGS),
    *CUES,
    *lexicon.FINDINGS.items(),
    *((Size(label), pattern) for label, pattern in sizes.SUBJECTS.items()),
]
SCANNER = re.compile(r"(?<!\S)(?:" + "|".join(f"({pattern})" for _, pattern in _PATTERNS) + r")(?!\S)")
# Brackets and dashes count as commas. A hyphen inside a word counts as a space.
_TOKEN = re.compile(r"(\w+|[:;/?+%])|[,()\u2013\u2014]|(?<!\w)-|-(?!\w)")


class Term(NamedTuple):
    """A finding, by its label, or a cue, and its place in the sentence's words."""

    kind: Cue | Size | str
    start: int
    end: int


@dataclass
class Phrase:
    """The words from one comma, "and" or the like to the next."""

    joint: Cue  # what joins it to the phrase before
    start: int
    opening: str = ""  # the joint's words
    text: str = ""
    terms: list[Term] = field(default_factory=list)
    alternative: bool = False  # whether it is an item of a list that ends with "or"

    def has(self, *cues: Cue) -> bool:
        return any(term.kind in cues for term in self.terms)


class Sentence:
    def __init__(self, text: str) -> None:
        self._tokens = list(_TOKEN.finditer(text))
        self.words = " ".join((token[1] or ",").lower() for token in self._tokens)
        self.phrases = [Phrase(Cue.STOP, 0)]
        for match in SCANNER.finditer(self.words):
            kind, phrase = _PATTERNS[(match.lastindex or 0) - 1][0], self.phrases[-1]
            if isinstance(kind, Cue) and kind in JOINTS:
                phrase.text = self.words[phrase.start : match.start()]
                self.phrases.append(Phrase(kind, match.end(), match[0]))
            elif kind != IGNORED:
                phrase.terms.append(Term(kind, *match.span()))
        self.phrases[-1].text = self.words[self.phrases[-1].start :]
        self._mark_alternatives()

    def places(self) -> dict[int, int]:
        """For the start and the end of each word in `words`, the same place in the text as it was written."""
        places, at = {}, 0
        for word, token in zip(self.words.split(), self._tokens, strict=True):
            places[at], places[at + len(word)] = token.span()
            at += len(word) + 1
        return places

    def _mark_alternatives(self) -> None:
        following = Phrase(Cue.STOP, len(self.words))
        for phrase in reversed(self.phrases):
            cues = [term.kind for term in phrase.terms if isinstance(term.kind, Cue) and term.kind is not Cue.NEUTRAL]
            # The "and" of "hilar and mediastinal nodes" joins no items.
            listed = following.joint is Cue.COMMA or (following.joint is Cue.AND and not phrase.terms)
            phrase.alternative = cues[0] is Cue.OR if cues else listed and following.alternative
            following = phrase
