"""Faults that a report shows without its reference: it contradicts itself, compares, or loops."""

import re
from typing import NamedTuple

from cxrmate.files.sentences import split_sentences

from .labeller import ABNORMAL, Status, label_report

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
        tuple(label for label in ABNORMAL if label != "Support Devices"),
    ),
    (
        re.compile(r"\bno (?:evidence of )?(?:acute|active) (?:cardio ?)?(?:pulmonary )?(?:disease|process|abnormal)"),
        ("Consolidation", "Pneumonia", "Edema", "Pneumothorax"),
    ),
]
# A denial with one of these words covers only a part, so the finding may be there all the same.
PARTIAL = re.compile(
    r"\b(?:left|right|upper|lower|apical|other\w*|else\w*|remain(?:ing|der)|rest|except|aside|apart|additional|further"
    r"|new|large\w*|sizeable|sizable|significant|tension|overt|frank|displaced|suspicious|previous\w*|resol\w+|remov\w+)\b"
)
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
    labelled = [(sentence, label_report(sentence)) for sentence in split_sentences(text)]
    stated = {
        label: sentence
        for sentence, labels in labelled
        for label, status in labels.items()
        # A size that is only called stable or borderline may well be normal.
        if status >= (Status.POSITIVE if label in SIZES else Status.UNCERTAIN)
    }
    found = []
    for sentence, labels in labelled:
        lower = sentence.lower()
        if PARTIAL.search(lower):
            continue
        denied = [label for label, status in labels.items() if status is Status.NEGATIVE]
        denied += [label for pattern, ruled_out in RULED_OUT if pattern.search(lower) for label in ruled_out]
        clashes = [label for label in denied if label in stated and not labels.get(label)]
        found += [Contradiction(label, stated[label], sentence) for label in clashes[:1]]
    return found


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
