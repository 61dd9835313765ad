"""Text to sentences of tokens. The text is never changed; each token has a clean spelling beside its offsets."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, Self

import regex

from .documents import Span

MAX_SENTENCE = 200  # tokens. Longer ones are cut, which keeps the time linear in the text.
MAX_SPELLING = 60  # characters of a token that a model sees

_LETTERS = r"\p{L}[\p{L}\p{M}\p{N}]*+"
_TOKEN = regex.compile(
    rf"""
      (?:Na|K|Ca|Mg)\++                                        # ions
    | (?:\p{{Lu}}\.){{2,9}}(?!\p{{L}})                         # F.C.
    | (?:\p{{Lu}}\.){{0,9}} {_LETTERS} (?:-{_LETTERS})*+       # words; EBV-DNA, E.coli
    | \d++ (?:[.,]\d++)*+ %?                                   # 1,5 and 55%
    | [^\s\p{{Cc}}] \p{{M}}*+
    """,
    regex.VERBOSE,
)
_INVISIBLE = regex.compile(r"\p{Cf}")  # the soft hyphen and its like
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u00b5", "''\"\"---\u03bc")
_EMPTY_LINE = regex.compile(r"\n[^\S\n]*+\n|\r[^\S\r]*+\r|[\f\u2029]")


class Token(NamedTuple):
    start: int
    end: int
    word: str  # composed, without invisible characters, and with plain quotes and dashes
    spaced: bool  # whether white space comes before it


Sentence = list[Token]


class Spelled(NamedTuple):
    """A sentence as one clean line, with each token's place in it."""

    sentence: Sentence
    text: str
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, sentence: Sentence) -> Self:
        words = [" " * token.spaced + token.word for token in sentence]
        ends = list(accumulate(map(len, words)))
        starts = [end - len(token.word) for end, token in zip(ends, sentence, strict=True)]
        return cls(sentence, "".join(words), starts, ends)

    def tokens(self, start: int, end: int) -> range:
        """Those that a part of the line touches."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


@lru_cache(2**16)
def spelling(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).translate(_PLAIN))[:MAX_SPELLING]


def sentences(text: str, offset: int = 0) -> Iterator[Sentence]:
    """A full stop before a capital ends a sentence, and so does an empty line. A line end alone does not.

    `offset` is where `text` begins in its document.
    """
    sentence: Sentence = []
    last = 0
    visible = _INVISIBLE.sub("", text)
    removed = [match.start() - count for count, match in enumerate(_INVISIBLE.finditer(text))]  # places in `visible`
    for match in _TOKEN.finditer(visible):
        start, end = match.span()
        gap = visible[last:start]
        place = offset + start + bisect_right(removed, start), offset + end + bisect_left(removed, end)
        token = Token(*place, spelling(match[0]), bool(gap))
        if sentence and token.spaced and (_ends_before(sentence, token) or (gap != " " and _EMPTY_LINE.search(gap))):
            yield sentence
            sentence = []
        elif len(sentence) == MAX_SENTENCE:
            cut = max(range(MAX_SENTENCE // 2, MAX_SENTENCE), key=lambda i: _pause(text, offset, sentence, i))
            yield sentence[:cut]
            sentence = sentence[cut:]
        sentence.append(token)
        last = end
    if sentence:
        yield sentence


def span_of(sentence: Sentence, tokens: range) -> Span:
    return Span(sentence[tokens[0]].start, sentence[tokens[-1]].end)


def has_number(sentence: Sentence, tokens: range) -> bool:
    return any(sentence[i].word[0].isdigit() for i in tokens)


def _ends_before(sentence: Sentence, token: Token) -> bool:
    if sentence[-1].word not in ".!?" or token.word[0].islower() or token.word[0].isdigit() or token.word in "(,:;":
        return False
    is_initial = len(sentence) > 1 and sentence[-2].spaced and regex.fullmatch(r"\p{Lu}", sentence[-2].word)
    return not is_initial


def _pause(text: str, offset: int, sentence: Sentence, index: int) -> tuple[bool, int, int]:
    """How good a place the gap before a token is for a cut."""
    before = sentence[index - 1]
    return "\n" in text[before.end - offset : sentence[index].start - offset], ",;.".find(before.word), index
