"""A rule-based labeller of English chest X-ray reports, for CheXbert's 14 labels. Standard library only."""

import zlib
from functools import cache, lru_cache

from cxrmate.files.sentences import SENTENCE_END, sentence_spans, split_sentences

from . import phrases, scopes, sizes
from .lexicon import DEVICES, OTHER
from .status import Mention, Status
from .text import has_words

__all__ = ["ABNORMAL", "LABELS", "Mention", "Status", "label_report", "mentions", "rules_digest", "stated_findings"]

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
SENTENCES_KEPT = 2**14  # reports repeat their sentences, so each reading is cached


@lru_cache(maxsize=SENTENCES_KEPT)
def _read(text: str) -> tuple[Mention, ...]:
    sentence = phrases.Sentence(text)
    found = scopes.Reading(sentence).found
    places = sentence.places() if found else {}
    return tuple(Mention(label, status, places[start], places[end]) for label, status, start, end in found)


def mentions(text: str) -> list[Mention]:
    """Each place at which the report names one of the labels, in order."""
    return [
        Mention(label, status, offset + start, offset + end)
        for offset, sentence_end in sentence_spans(text)
        for label, status, start, end in _read(text[offset:sentence_end])
        if label != OTHER
    ]


def label_report(text: str) -> dict[str, Status]:
    """Give the status of each label that the report mentions.

    No Finding is positive when the report has words and states no abnormality, among the labels or outside them.
    Support devices do not count against it.
    """
    labels: dict[str, Status] = {}
    for sentence in split_sentences(text):
        for label, status, _, _ in _read(sentence):
            labels[label] = max(status, labels.get(label, status))
    if has_words(text) and not any(status for label, status in labels.items() if label != DEVICES):
        labels["No Finding"] = Status.POSITIVE
    labels.pop(OTHER, None)
    return labels


def stated_findings(text: str) -> frozenset[str]:
    """Give the labels that the report states as present or uncertain, and No Finding where it holds."""
    return frozenset(label for label, status in label_report(text).items() if status is not Status.NEGATIVE)


@cache
def rules_digest() -> str:
    """A short name for the patterns in use, which changes when they do."""
    patterns = (SENTENCE_END, phrases.SCANNER, sizes.AFTER, sizes.BEFORE, *scopes.PATTERNS)
    return f"{zlib.crc32(''.join(each.pattern for each in patterns).encode()):08x}"
