"""Agreement: the share of a study's sampled reports that state each finding."""

import re
from collections import Counter
from collections.abc import Sequence

from cxrmate.decoding.sections import report_text
from cxrmate.metrics.labeller import LABELS, stated_findings

from .settings import Record

# Common words of reports that belong to English alone, and to other languages in the Latin script alone.
ENGLISH = re.compile(r"\b(?:the|is|are|of|and|with|without|there|or|acute|clear|lungs?|heart|disease)\b")
FOREIGN = re.compile(
    r"(?<!\S)(?:de|del|della|des|du|di|da|dos|el|la|las|le|les|los|il|en|et|con|com|sin|sem|sans|senza|pas|nei|não|"
    r"der|die|das|und|ohne|keine?|mit|het|geen|van|och|og|ingen|bez|nie|ve|dan|tidak|không) "
)


def is_english(text: str) -> bool:
    """False if the script or the common words point to another language."""
    text = text.lower()
    letters = "".join(re.findall(r"[^\W\d_]", text))
    latin = len(letters.encode("ascii", "ignore"))
    return 2 * latin >= len(letters) and len(FOREIGN.findall(text)) <= len(ENGLISH.findall(text))


def agreement(report: Record, samples: Sequence[Record]) -> Record:
    """The keys `agreement`, a share for every finding, and `stated`, the findings that `report` states.

    Both are None for another language, in which the labeller would read every report as normal.
    """
    texts = [report_text(sample) for sample in samples]
    if not is_english("\n".join(texts)):
        return {"agreement": None, "stated": None}
    counts = Counter(label for text in texts for label in stated_findings(text))
    stated = stated_findings(report_text(report))
    ranked = sorted(LABELS, key=lambda label: -counts[label])
    return {
        "agreement": {label: counts[label] / len(texts) for label in ranked},
        "stated": [label for label in ranked if label in stated],
    }
