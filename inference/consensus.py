"""Consensus decoding (minimum Bayes risk): the sample that agrees most with the others."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from cxrmate.decoding.sections import SECTIONS, report_text
from cxrmate.metrics.base import Metric

from .settings import Record


def consensus(samples: Sequence[Record], metric: Metric) -> Record:
    """The sample with the best mean score when each other one is the reference; of equals, the first.

    Label metrics read the whole report, and the others each section. A sample that was cut at the length limit votes,
    but is chosen only if all were cut.
    """
    views = [[sample[section] or "" for sample in samples] for section in SECTIONS]
    if metric.whole_reports:
        views = [[report_text(sample) for sample in samples]]
    totals = np.zeros(len(samples))
    for texts in filter(any, views):
        pairs = list(permutations(texts, 2))
        distinct = list(dict.fromkeys(pairs))
        rewards = metric.similarities([text for text, _ in distinct], [other for _, other in distinct])
        scores = dict(zip(distinct, rewards, strict=True))
        totals += np.reshape([scores[pair] for pair in pairs], (len(samples), -1)).sum(1)
    best = max(range(len(samples)), key=lambda place: (not samples[place]["truncated"], totals[place].round(9)))
    return samples[best]
