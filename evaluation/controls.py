"""A section's scores, beside what they would be without looking at the images."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cxrmate.metrics.base import Metric

from .bootstrap import estimate

MAX_SHUFFLES = 20
SHUFFLED_PAIRS = 20_000  # enough for a steady control: a large corpus gets fewer shuffles
CANDIDATES, JUDGES = 32, 256  # for the fixed report, and the references that they are tried on
STUDIES_AT_ONCE = 128


@dataclass(frozen=True)
class Section:
    """Texts by study. The studies must be in a random order: shuffles and samples are taken from it."""

    ids: list[str]
    references: list[str]
    predictions: list[str]
    compared: list[str] | None = None


def best_fixed_report(metric: Metric, references: Sequence[str]) -> str:
    """The best answer to every study, of some common, long and other references and the metric's own exploits."""
    common = [text for text, _ in Counter(references).most_common(CANDIDATES // 4)]
    longest = sorted(dict.fromkeys(references), key=len, reverse=True)[: CANDIDATES // 4]
    candidates = list(dict.fromkeys([*common, *longest, *references]))[:CANDIDATES]
    judges = references[:JUDGES]
    return max(candidates + metric.exploits(judges), key=lambda text: metric.score([text] * len(judges), judges))


def score_section(
    section: Section, metrics: Sequence[Metric], resamples: int, seed: int, advance: Callable[[int], object]
) -> dict[str, dict[str, Any]]:
    """Each metric's score with its interval, and paired tests against the controls and the compared system."""
    count = len(section.ids)
    shuffles = max(1, min(MAX_SHUFFLES, count - 1, -(-SHUFFLED_PAIRS // count)))
    fixed = [best_fixed_report(metric, section.references) for metric in metrics]
    parts: list[list[np.ndarray]] = [[] for _ in metrics]
    # A shuffle gives each study the report of one a few places on. So a text is needed only for a short while,
    # and the metrics' bounded caches parse it once.
    for start in range(0, count, STUDIES_AT_ONCE):
        chunk = range(start, min(start + STUDIES_AT_ONCE, count))
        answers = [[section.predictions[(at + shift) % count] for at in chunk] for shift in range(shuffles + 1)]
        if section.compared:
            answers.append([section.compared[at] for at in chunk])
        for metric, choice, found in zip(metrics, fixed, parts, strict=True):
            texts = [text for answer in answers for text in answer] + [choice] * len(chunk)
            rows = metric.statistics(texts, section.references[chunk.start : chunk.stop] * (len(answers) + 1))
            rows = rows.reshape(len(answers) + 1, len(chunk), -1)
            found.append(np.stack([rows[0], rows[1 : shuffles + 1].mean(0), *rows[shuffles + 1 :]]))
        advance(len(chunk))

    results = {}
    for metric, choice, found in zip(metrics, fixed, parts, strict=True):
        own, shuffled, *compared, constant = estimate(metric, list(np.concatenate(found, 1)), resamples, seed)
        # A reference is named, not quoted: results get passed around, and reports are private.
        source = dict(zip(section.references, section.ids, strict=True)).get(choice)
        results[metric.name] = own.summary() | {
            "shuffled": own.against(shuffled) | {"shuffles": shuffles},
            "fixed": own.against(constant) | ({"study_id": source} if source else {"text": choice}),
            **({"compared": own.against(compared[0])} if compared else {}),
        }
    return results
