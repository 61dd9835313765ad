"""The rewards of openi-small's last stage. The columns `written_*` hold the sections as the radiologist wrote them."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from reciting import Recitation
from tokenizers import Tokenizer
from wording import NORMAL, repeated_denials

from cxrmate.data.manifest import read_manifest
from cxrmate.decoding.sections import join_sections
from cxrmate.files.sentences import split_sentences
from cxrmate.metrics import load_metric

MANIFEST, VOCABULARY = Path("runs/openi-small/reports.jsonl"), Path("runs/openi-small/vocabulary/tokenizer.json")
IMPRESSION_SHARE, RECITING_COST = 0.1, 2
ROUGE_L = load_metric("rouge-l")


def likeness(
    completion_ids: Sequence[list[int]], written_findings: Sequence[str], written_impression: Sequence[str]
) -> list[float]:
    """ROUGE-L against the radiologist's own words, section by section."""
    findings, impression = zip(*map(_sections, completion_ids), strict=True)
    pairs = zip(
        ROUGE_L.rewards(findings, written_findings), ROUGE_L.rewards(impression, written_impression), strict=True
    )
    return [(1 - IMPRESSION_SHARE) * first + IMPRESSION_SHARE * second for first, second in pairs]


def complete(completions: Sequence[str], reference: Sequence[str]) -> list[float]:
    """-1 for each sentence about a finding that is added or left out. In training the reference's are the prompt's."""
    pairs = zip(map(_finding_sentences, completions), map(_finding_sentences, reference), strict=True)
    return [-float(((ours - theirs) + (theirs - ours)).total()) for ours, theirs in pairs]


def readable(completions: Sequence[str], completion_ids: Sequence[list[int]]) -> list[float]:
    """A cost for reciting one training report; -1 for each sentence that is not shared, and each repeated denial."""
    faults = []
    for text, ids in zip(completions, completion_ids, strict=True):
        unknown = sum(sentence not in _shared_sentences() for sentence in split_sentences(text))
        faults.append(RECITING_COST * recites(text) + unknown + repeated_denials(split_sentences(_sections(ids)[0])))
    return [-float(count) for count in faults]


def _sections(ids: list[int]) -> tuple[str, str]:
    tokenizer = _tokenizer()
    separator = tokenizer.token_to_id("[SEP]")
    cut = ids.index(separator) if separator in ids else len(ids)
    return tokenizer.decode(ids[:cut]), tokenizer.decode(ids[cut:])


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(VOCABULARY))


def _finding_sentences(text: str) -> Counter[str]:
    return Counter(sentence for sentence in split_sentences(text) if not NORMAL.search(sentence))


def recites(text: str) -> bool:
    return _recitation()(text) > 0


@cache
def _recitation() -> Recitation:
    reports = {study.images: study.extra or {} for study in read_manifest(MANIFEST, "train")}
    return Recitation(join_sections(each["written_findings"], each["written_impression"]) for each in reports.values())


@cache
def _shared_sentences() -> set[str]:
    return {sentence for study in read_manifest(MANIFEST, "train") for sentence in split_sentences(study.report)}
