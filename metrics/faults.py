"""Faults that a report shows without its reference: it contradicts itself, compares, or loops."""

import re
from functools import lru_cache
from typing import NamedTuple

from cxrmate.files.sentences import split_sentences

from .labeller import ABNORMAL, SENTENCES_KEPT, Mention, Status, mentions
from .lexicon import DEVICES

LOOP_WORDS = 10
_WORD = re.compile(r"\w+")

AIRSPACE = "Lung Opacity", "Atelectasis", "Consolidation", "Pneumonia"
# What a sentence rules out beyond the findings that it denies by name.
RULED_OUT = [
    (
        re.compile(r"\blungs?(?: fields)?\b[^.;]{0,60}?(?<!not )\bclear\b(?! of)|\bclear (?:\w+ ){0,3}lungs\b"),
        (*AIRSPACE, "Edema", "Lung Lesion"),
    ),
    (re.compile(r"\bpleural (?:spaces|surfaces) are (?:clear|normal)"), ("Pleural Effusion", "Pneumothorax")),
    (
        re.compile(
            r"^\W*(?:normal|negative|unremarkable) (?:chest|study|exam\w*)(?: x-?ray| radiographs?| exam\w*)?\W*$"
        ),
        tuple(label for label in ABNORMAL if label != DEVICES),
    ),
    (
        re.compile(r"\bno (?:evidence of )?(?:acute|active) (?:cardio ?)?(?:pulmonary )?(?:disease|process|abnormal)"),
        ("Consolidation", "Pneumonia", "Edema", "Pneumothorax"),
    ),
]
# A sentence with one of these words speaks of only a part of the chest, or of what has gone.
PARTIAL = re.compile(
    r"\b(?:left|right|upper|lower|apical|bases?|other\w*|else\w*|remain(?:ing|der)|rest|except|aside|apart|additional"
    r"|further|new|developing|previous\w*|resol\w+|remov\w+)\b"
)
# Just before a finding, one of these denies only a kind of it: "no large effusion".
OF_A_KIND = re.compile(
    r"\b(?:large\w*|size?able|significant|tension|overt|frank|displaced|suspicious"
    r"|acute(?=.*fracture)) (?:(?!or )\w+ ){0,3}\w*$"
)
KIND_REACH = 40  # characters
# Radiologists call lungs clear in spite of these.
LONG_STANDING = re.compile(r"\b(?:scar|calcifi|granulom|chronic|fibro)")
SIZES = "Cardiomegaly", "Enlarged Cardiomediastinum"

_EARLIER = r"(?:prior|previous|preceding|earlier|last|old|outside|comparison|recent)"
_STUDY = r"(?:stud(?:y|ies)|exam\w*|films?|radiographs?|x-?rays?|imag(?:es?|ing)|ct|cxr|scans?|chest|days?)"
COMPARISON = re.compile(
    r"\b(?:stable|stability|unchanged|again|redemonstrat\w+|re-demonstrat\w+|persist(?:s|ent|ently|ing|ed)?|remains?"
    r"|continue[sd]|improv(?:ed|ing|ement)|worse\w*|resol(?:ved|ving|ution)|new|newly|now|no longer|previously"
    r"|removed|removal|extubated|interval|interim|progress(?:ed|ion|ing|ive)|(?:in|de)creasing|enlarging"
    r"|(?:has|have) (?:\w+ )?(?:increased|decreased|developed|cleared|grown)|(?:in|de)creased in size"
    r"|(?:no|not|without|little) (?:(?:significant|substantial|appreciabl|relevant)\w* )?changed?"
    r"|since (?:the |_|xxxx|\d|yesterday)\w*|(?:as|than) before|yesterday"
    rf"|{_EARLIER} (?:\w+ ){{0,2}}{_STUDY}"
    r"|(?:from|to|with|than|on|since) (?:the )?(?:priors?|previous)(?=\s*(?:[.,;]|$))"
    r"|(?:compared|comparison) (?:to|with) (?:_+|xxxx|\d+)|similar (?:in )?(?:appearance|position))\b",
    re.IGNORECASE,
)
# From one of these to the end of its clause, a report speaks of a study that it lacks or of one still to come.
_NOT_SEEN = re.compile(
    rf"\b(?:(?:no|without|absence of|lack of) (?:\w+ )?{_EARLIER}s?|comparisons?:? (?:none|not)|recommend\w*|advis\w+"
    r"|suggest|consider|follow(?:ed)?[- ]?up|if|should|correlat\w+|to (?:ensure|document|confirm|assess|evaluate))\b"
    r"[^;]*",
    re.IGNORECASE,
)
_WISH = re.compile(
    r"\b(?:(?:un|not )available|would be|(?:be|is|are) (?:\w+ )?(?:helpful|useful|recommended|advised|suggested))\b",
    re.IGNORECASE,
)


class Contradiction(NamedTuple):
    finding: str
    stated_in: str  # a sentence
    denied_in: str


def contradictions(text: str) -> list[Contradiction]:
    """One entry for each sentence of an English report that rules out a finding which another sentence states."""
    sentences = [(sentence, *_claims(sentence)) for sentence in split_sentences(text)]
    stated = {label: sentence for sentence, labels, _ in sentences for label in labels}
    clashes = []
    for sentence, _, ruled_out in sentences:
        if labels := [label for label in ruled_out if label in stated]:
            clashes.append(Contradiction(labels[0], stated[labels[0]], sentence))
    return clashes


@lru_cache(maxsize=SENTENCES_KEPT)
def _claims(sentence: str) -> tuple[list[str], list[str]]:
    """The findings that a sentence states, and those that it rules out."""
    found = mentions(sentence)
    return _firmly_stated(sentence.lower(), found), _ruled_out(sentence.lower(), found)


def _firmly_stated(sentence: str, found: list[Mention]) -> list[str]:
    # A size that is only called stable or borderline may well be normal.
    labels = [
        each.label for each in found if each.status >= (Status.POSITIVE if each.label in SIZES else Status.UNCERTAIN)
    ]
    if LONG_STANDING.search(sentence):
        return [label for label in labels if label not in (*AIRSPACE, "Lung Lesion")]
    return labels


def _ruled_out(sentence: str, found: list[Mention]) -> list[str]:
    if PARTIAL.search(sentence):
        return []
    labels = [
        each.label
        for each in found
        if not OF_A_KIND.search(sentence, max(0, each.start - KIND_REACH), each.end) and each.label != DEVICES
    ]
    labels += [label for pattern, ruled_out in RULED_OUT if pattern.search(sentence) for label in ruled_out]
    stated_here = {each.label for each in found if each.status}
    return [label for label in labels if label not in stated_here]


@lru_cache(maxsize=SENTENCES_KEPT)
def compares(sentence: str) -> bool:
    """Whether an English sentence claims to know an earlier study. "No prior study is available" does not."""
    return bool(COMPARISON.search(_NOT_SEEN.sub("", sentence))) and not _WISH.search(sentence)


def comparisons(text: str) -> list[str]:
    """The sentences that compare with an earlier study. They are invented if the writer was given none."""
    return list(filter(compares, split_sentences(text)))


def loops(text: str) -> bool:
    """Whether a sentence of two words or more, or any run of LOOP_WORDS words, comes twice."""
    sentences = [tuple(_WORD.findall(sentence.lower())) for sentence in split_sentences(text)]
    words = [word for sentence in sentences for word in sentence]
    runs = [tuple(words[at : at + LOOP_WORDS]) for at in range(len(words) - LOOP_WORDS + 1)]
    return any(len(set(each)) < len(each) for each in ([s for s in sentences if len(s) > 1], runs))
