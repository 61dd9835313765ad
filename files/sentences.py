"""Where the sentences of a report begin and end."""

import re
from collections.abc import Iterator

ABBREVIATIONS = "vs", "dr", "approx", "incl", "e.g", "i.e", "cf"
_AFTER_NO_ABBREVIATION = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in ABBREVIATIONS)
SENTENCE_END = re.compile(
    # A stop is not a decimal point, nor one of several, nor inside "e.g." or "i.e.".
    rf"\.(?i:{_AFTER_NO_ABBREVIATION}(?!\.|(?<=\b[ei]\.)[ge]\.))(?:(?!\d)|(?<=[a-z]{{2}}\.))"
    r"|[!?。\uff01\uff1f]+"
    # A line break alone may be a wrapped line. It counts before a bullet, a capitalised word or a heading.
    r"|\n(?=[^\S\n]*(?:[-*•\n]|\d+[.)](?!\d)|[A-Z][a-z]|[A-Z][A-Z ]{2,30}:))"
)


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each sentence's start and end, with its final stop and without the white space round it."""
    start = 0
    for end in [*(found.end() for found in SENTENCE_END.finditer(text)), len(text)]:
        part = text[start:end]
        if part.strip():
            yield end - len(part.lstrip()), start + len(part.rstrip())
        start = end


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]
