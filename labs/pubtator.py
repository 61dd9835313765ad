"""PubTator as CLinkaRT and TESTLINK use it: `ID|t|TEXT`, then a line for each pair, with the result first."""

import re
from collections.abc import Iterator
from pathlib import Path

from .documents import Document, Pair, Span

TITLE = re.compile(r"([^|\t]+)\|t\|(.*)", re.DOTALL)
RELATION = re.compile(r"([^|\t]+?)\s+REL\s+([0-9]{1,9})-([0-9]{1,9})\s+([0-9]{1,9})-([0-9]{1,9})(?:\s(.*))?", re.DOTALL)
BREAKS = re.compile(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def is_pubtator(content: str) -> bool:
    """Any one line of the format counts, so that a damaged file is refused rather than read as a note."""
    return bool(re.search(r"(?:^|(?<=\r))[^|\t\r\n]+(?:\|t\||\tREL\t)", content, re.MULTILINE))


def parse(content: str, source: str | Path) -> list[Document]:
    """ValueError names the source and the line. It quotes neither text nor ids, which can name a patient."""
    texts: dict[str, str] = {}
    pairs: dict[str, list[Pair]] = {}
    for number, line in enumerate(re.split(r"\r*\n|\r", content), 1):
        line = line.removeprefix("\ufeff")
        try:
            if title := TITLE.fullmatch(line):
                if (name := title[1].strip()) in texts:
                    raise ValueError("an earlier document has the same id")
                texts[name], pairs[name] = title[2], []
            elif relation := RELATION.fullmatch(line.strip()):
                if (name := relation[1]) not in texts:
                    raise ValueError("no ID|t|TEXT line above it has this id")
                pairs[name].append(_pair(relation, texts[name]))
            elif line.strip():
                raise ValueError("expected ID|t|TEXT, or ID, REL, START-END and START-END with tabs between them")
        except ValueError as error:
            raise ValueError(f"{source}: line {number}: {error}") from None
    return [Document(name, text, tuple(pairs[name])) for name, text in texts.items()]


def lines(document: Document) -> Iterator[str]:
    """The format has no room for tabs and line breaks. Each becomes one space, so the offsets hold for both texts."""
    flat = Document(BREAKS.sub(" ", document.id).replace("|", "_").strip(), BREAKS.sub(" ", document.text))
    yield f"{flat.id}|t|{flat.text}\n"
    for pair in document.pairs:
        yield "\t".join([flat.id, "REL", *(f"{start}-{end}" for start, end in pair), *(flat[s] for s in pair)]) + "\n"
    yield "\n"


def _pair(relation: re.Match[str], text: str) -> Pair:
    pair = Pair(Span(int(relation[2]), int(relation[3])), Span(int(relation[4]), int(relation[5])))
    for start, end in pair:
        if not start < end <= len(text):
            raise ValueError(f"{start}-{end} is not a span of the text, which has {len(text)} characters")
    quoted = (relation[6] or "").split()
    if quoted and quoted != [word for start, end in pair for word in text[start:end].split()]:
        raise ValueError("the offsets do not give the two texts beside them; was the text edited or normalised?")
    return pair
