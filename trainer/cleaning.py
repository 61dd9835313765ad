"""Takes out of English training reports what no image can tell: redactions, and comparisons with earlier studies."""

import re
from collections.abc import Iterator

from cxrmate.files.sentences import split_sentences
from cxrmate.metrics.faults import compares
from cxrmate.metrics.labeller import ABNORMAL, stated_findings

REDACTION = re.compile(r"[-\w']*XXXX[-\w']*")
# Words that only qualify a finding, as in "stable cardiomegaly", go alone.
QUALIFIER = re.compile(
    r",?\s+(and|but)\s+(stable|unchanged)\b(?=[.,])|,\s+(stable|unchanged)\b(?=[.,])"
    r"|\b(stable|unchanged|persistent|new),?\s+(and\s+)?"
    r"(?!(and|appearance|as|compared|from|in|since|when|with|without)\b)(?=\w)"
    r"|\b(once\s+)?again\s+",
    re.IGNORECASE,
)
# "No new nodules" says nothing of old ones, so it cannot lose its qualifier.
NEGATION = re.compile(r"\b(no|not|without|negative|free|nor|absence)\b", re.IGNORECASE)


def clean_report(text: str) -> str:
    """Drops each sentence that compares or has a redaction, and list numbers.

    Sentences that state a finding go first, and lose only the marks of a redaction.
    """
    return " ".join(sorted(cleaned_sentences(text), key=lambda sentence: not abnormal_findings(sentence)))


def cleaned_sentences(text: str) -> Iterator[str]:
    for sentence in split_sentences(re.sub(r"\bx-XXXX", "x-ray", text)):
        if REDACTION.search(sentence) and not abnormal_findings(sentence):
            continue
        sentence = REDACTION.sub("", sentence)
        affirmed = negation.start() if (negation := NEGATION.search(sentence)) else len(sentence)
        sentence = QUALIFIER.sub("", sentence[:affirmed]) + sentence[affirmed:]
        sentence = re.sub(r"\s+([.,])", r"\1", " ".join(sentence.split())).lstrip(",. ")
        if re.search(r"[A-Za-z]{2}", sentence) and not compares(sentence):
            yield sentence[0].upper() + sentence[1:].rstrip(".") + "."


def abnormal_findings(text: str) -> frozenset[str]:
    return stated_findings(text).intersection(ABNORMAL)
