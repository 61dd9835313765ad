"""findings-f1 and abnormal-f1: label F1 on the rule-based labeller, which needs no weights."""

from collections.abc import Sequence

from .base import Metric, Reader
from .label_f1 import LabelF1
from .labeller import ABNORMAL, LABELS, rules_digest, stated_findings
from .registry import Options
from .text import has_words


class FindingsF1(LabelF1):
    whole_reports = True


def load(names: Sequence[str], options: Options) -> list[Metric]:
    # The text is not normalised: the labeller reads line breaks, capitals and decimal points.
    read = Reader(lambda texts: [(stated_findings(t), has_words(t)) for t in texts], clean=str.strip)
    return [
        FindingsF1(name, read, ABNORMAL if name == "abnormal-f1" else LABELS, rules=rules_digest()) for name in names
    ]
