"""A rule-based labeller of English chest X-ray reports, for CheXbert's 14 labels. Standard library only."""

import re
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
_SCANNER = re.compile(r"(?<!\w)(?=\S)(?:" + "|".join(f"({pattern})" for _, pattern in _PATTERNS) + r")\b")
_SIZE = "|".join(f"(?P<{name}>{pattern})" for name, pattern in lexicon.SIZES.items())
_SIZES = re.compile(rf"\b(?:{_SIZE})\b")
_DESCRIPTION = rf"(?:{'|'.join(lexicon.SIZES.values())}|{lexicon.LINKS})"
_WORDS_AFTER = re.compile(rf"(?: (?:: )?{_DESCRIPTION}\b){{0,14}}")
_WORDS_BEFORE = re.compile(rf"(?:\b{_DESCRIPTION} ){{1,7}}$")
_SENTENCE_END = re.compile(r"(?<!\bvs)\.(?!\d)|[;!?]|\n\s*\n|\n(?=\s*(?:[-*•]|\d+[.)]|[a-z ]{3,30}:))")
_TOKEN = re.compile(r"\w+|[,:]")


def _size(sentence: str, subject: re.Match[str]) -> Status | None:
    """Read what the words on either side of "heart" or "mediastinum" say of its size."""
    before = _WORDS_BEFORE.search(sentence, max(0, subject.start() - 80), subject.start())
    after = _WORDS_AFTER.match(sentence, subject.end())
    words = f"{before[0] if before else ''}{after[0] if after else ''}"
    sizes = {match.lastgroup for match in _SIZES.finditer(words)}
    if "enlarged" in sizes and "normal" not in sizes:
        return Status.POSITIVE
    if "normal" in sizes:
        return Status.NEGATIVE
    return Status.UNCERTAIN if sizes else None


def _scan(sentence: str) -> Iterator[Mention]:
    """Walk a sentence. A cue governs the findings after it, or before it, as far as the clause goes."""
    clause: list[Mention] = []
    ceiling: Status | None = Status.POSITIVE  # None while the clause speaks of something not seen
    for match in _SCANNER.finditer(sentence):
        kind = _PATTERNS[(match.lastindex or 0) - 1][0]
        if kind in ("stop", "unchanged", "negation", "unseen"):
            yield from clause
            clause = []
            ceiling = {"negation": Status.NEGATIVE, "unseen": None}.get(kind, Status.POSITIVE)
        elif ceiling is None or kind == "ignored":
            continue
        elif kind in ("negation_after", "hedge_after", "either"):
            cap = Status.NEGATIVE if kind == "negation_after" else Status.UNCERTAIN
            clause = [(label, min(status, cap)) for label, status in clause]
            if kind == "either":
                ceiling = min(ceiling, cap)
        elif kind == "hedge":
            ceiling = min(ceiling, Status.UNCERTAIN)
        elif kind.startswith("size of "):
            if (size := _size(sentence, match)) is not None:
                clause.append((kind.removeprefix("size of "), min(size, ceiling)))
        else:
            clause.append((kind, ceiling))
    yield from clause


@lru_cache(maxsize=2**14)
def _mentions(sentence: str) -> tuple[Mention, ...]:
    return tuple(_scan(" ".join(_TOKEN.findall(sentence))))


def label_report(text: str) -> dict[str, Status]:
    """Give the status of each label that the report mentions.

    No Finding is positive when the report has words and states no abnormality, among the labels or outside them.
    Support devices do not count against it.
    """
    labels: dict[str, Status] = {}
    for sentence in _SENTENCE_END.split(text.lower()):
        for label, status in _mentions(sentence):
            labels[label] = max(status, labels.get(label, status))
    if re.search(r"\w", text) and not any(status for label, status in labels.items() if label != "Support Devices"):
        labels["No Finding"] = Status.POSITIVE
    labels.pop(lexicon.OTHER, None)
    return labels


def stated_findings(text: str) -> frozenset[str]:
    """Give the labels that the report states as present or uncertain, and No Finding where it holds."""
    return frozenset(label for label, status in label_report(text).items() if status is not Status.NEGATIVE)
