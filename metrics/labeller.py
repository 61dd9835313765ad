"""A rule-based labeller of English chest X-ray reports, for CheXbert's 14 labels. Standard library only."""

import re
import zlib
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from . import lexicon

LABELS = (
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
    "No Finding",
)
ABNORMAL = tuple(label for label in LABELS if label not in ("No Finding", "Enlarged Cardiomediastinum"))


class Status(IntEnum):
    """What a report says of a finding. Of several mentions, the highest counts."""

    NEGATIVE = 0
    UNCERTAIN = 1
    POSITIVE = 2


Mention = tuple[str, Status]

_PATTERNS = [
    *lexicon.CUES.items(),
    (lexicon.OTHER, lexicon.ELSEWHERE),
    ("ignored", lexicon.NOT_FINDINGS),
    *lexicon.FINDINGS.items(),
    *((f"size of {label}", pattern) for label, pattern in lexicon.SUBJECTS.items()),
]
_SCANNER = re.compile(r"(?<!\S)(?:" + "|".join(f"({pattern})" for _, pattern in _PATTERNS) + r")(?!\S)")
_SIZE = "|".join(f"(?P<{name}>{pattern})" for name, pattern in lexicon.SIZES.items())
_SIZE_AFTER = re.compile(
    r"(?:(?: size| silhouette)? (?:,|and)(?: \S+){1,6}? (?:are|appear)\b)?"  # other subjects of the same verb
    rf"(?: (?!{'|'.join(lexicon.SIZES.values())})(?:{lexicon.STABLE}|{lexicon.LINKS_AFTER})(?!\S)){{0,12}}"
    rf"(?: (?:{_SIZE})\b)?"
)
_SIZE_BEFORE = re.compile(rf"(?<!\S)(?:(?:{_SIZE}) )?(?:(?:{lexicon.STABLE}|{lexicon.LINKS_BEFORE}) ){{0,6}}$")
_SIZE_STATUS = {"normal": Status.NEGATIVE, "borderline": Status.UNCERTAIN, "enlarged": Status.POSITIVE}
_STABLE = re.compile(lexicon.STABLE)
# A line break alone may be a wrapped line: it ends a sentence only before a bullet, a capitalised word or a heading.
_SENTENCE_END = re.compile(
    r"(?<!\b[vV][sS])\.(?!\d)|[;!?]|\n(?=[^\S\n]*(?:[-*•\n]|\d+[.)]|[A-Z][a-z]|[A-Z][A-Z ]{2,30}:))"
)
_TOKEN = re.compile(r"\w+|[,:]")
_CONJUNCTION = re.compile(r"\b(?:and|n?or)\b")


def _size(sentence: str, subject: re.Match[str]) -> Status | None:
    """Read what the words on either side of "heart" or "mediastinum" say of its size."""
    before = _SIZE_BEFORE.search(sentence, max(0, subject.start() - 80), subject.start())
    after = _SIZE_AFTER.match(sentence, subject.end())
    # In "enlarged heart and normal mediastinum", the words after "and" speak of something else.
    order = (before, after) if after and re.search(r",| and ", after[0]) else (after, before)
    sides = [side for side in order if side]
    for side in sides:
        if side.lastgroup:
            return _SIZE_STATUS[side.lastgroup]
    # CheXbert's convention: a size that is only called stable may be normal or not.
    return Status.UNCERTAIN if any(_STABLE.search(side[0]) for side in sides) else None


def _reach(sentence: str, end: int) -> int:
    """Find where a trailing cue's reach begins: at the last comma, unless that comma is part of a list."""
    comma = sentence.rfind(",", 0, end)
    return 0 if comma < 0 or _CONJUNCTION.search(sentence, comma, end) else comma


def _scan(sentence: str) -> Iterator[Mention]:
    """Walk a sentence. A cue governs the findings after it, or before it, as far as the clause goes."""
    clause: dict[int, Mention] = {}  # by position
    ceiling: Status | None = Status.POSITIVE  # None while the clause speaks of something not seen
    for match in _SCANNER.finditer(sentence):
        kind = _PATTERNS[(match.lastindex or 0) - 1][0]
        if kind in ("stop", "unchanged", "negation", "unseen"):
            yield from clause.values()
            clause = {}
            ceiling = {"negation": Status.NEGATIVE, "unseen": None}.get(kind, Status.POSITIVE)
        elif ceiling is None or kind == "ignored":
            continue
        elif kind in ("negation_after", "hedge_after"):
            reach = _reach(sentence, match.start())
            status = Status.NEGATIVE if kind == "negation_after" else Status.UNCERTAIN
            yield from ((label, status if at >= reach else old) for at, (label, old) in clause.items())
            clause, ceiling = {}, Status.POSITIVE
        elif kind in ("hedge", "either"):
            ceiling = min(ceiling, Status.UNCERTAIN)
            if kind == "either" and clause:
                at, (label, status) = clause.popitem()
                clause[at] = (label, min(status, ceiling))
        elif kind.startswith("size of "):
            if (size := _size(sentence, match)) is not None:
                yield kind.removeprefix("size of "), min(size, ceiling)
        else:
            clause[match.start()] = (kind, ceiling)
    yield from clause.values()


@lru_cache(maxsize=2**14)
def _mentions(sentence: str) -> tuple[Mention, ...]:
    return tuple(_scan(" ".join(_TOKEN.findall(sentence.lower()))))


def label_report(text: str) -> dict[str, Status]:
    """Give the status of each label that the report mentions.

    No Finding is positive when the report has words and states no abnormality, among the labels or outside them.
    Support devices do not count against it.
    """
    labels: dict[str, Status] = {}
    for sentence in _SENTENCE_END.split(text):
        for label, status in _mentions(sentence):
            labels[label] = max(status, labels.get(label, status))
    if re.search(r"\w", text) and not any(status for label, status in labels.items() if label != "Support Devices"):
        labels["No Finding"] = Status.POSITIVE
    labels.pop(lexicon.OTHER, None)
    return labels


def stated_findings(text: str) -> frozenset[str]:
    """Give the labels that the report states as present or uncertain, and No Finding where it holds."""
    return frozenset(label for label, status in label_report(text).items() if status is not Status.NEGATIVE)


def rules_digest() -> str:
    """A short name for the patterns in use, which changes when they do."""
    patterns = (_SCANNER, _SIZE_AFTER, _SIZE_BEFORE, _SENTENCE_END)
    return f"{zlib.crc32(''.join(each.pattern for each in patterns).encode()):08x}"
