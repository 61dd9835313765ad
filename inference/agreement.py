"""Agreement: the share of a study's sampled reports that state each finding."""

from collections import Counter
from collections.abc import Sequence

from cxrmate.decoding.sections import report_text
from cxrmate.metrics.labeller import LABELS, stated_findings
from cxrmate.metrics.language import is_foreign

from .settings import Record


def agreement(report: Record, samples: Sequence[Record]) -> Record:
    """The keys `agreement`, a share for every finding, and `stated`, the findings that `report` states.

    Both are None for another language, in which the labeller would read every report as normal.
    """
    texts = [report_text(sample) for sample in samples]
    if is_foreign("\n".join(texts)):
        return {"agreement": None, "stated": None}
    counts = Counter(label for text in texts for label in stated_findings(text))
    stated = stated_findings(report_text(report))
    ranked = sorted(LABELS, key=lambda label: -counts[label])
    return {
        "agreement": {label: counts[label] / len(texts) for label in ranked},
        "stated": [label for label in ranked if label in stated],
    }
