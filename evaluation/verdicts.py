"""Saying in words what the controls show."""

from typing import Any

FEW_STUDIES = 30
CONTROLS = {"shuffled": "the same reports shuffled among the studies", "fixed": "one fixed report for all studies"}
# A share is remarked on when it is this far above the references' own.
TOLERANCE = 0.02
FAULTS = {"looping_share": "loop", "empty_share": "are empty", "cut_share": "belong to a report that was cut short"}


def judge(scores: dict[str, dict[str, Any]], texts: dict[str, Any]) -> list[str]:
    """One sentence for each thing that a reader of the scores should know."""
    return [
        f"{section}: {sentence}."
        for section, results in scores.items()
        for sentence in _on_scores(results) + _on_texts(texts[section])
    ]


def _on_scores(results: dict[str, Any]) -> list[str]:
    sentences = []
    for control, description in CONTROLS.items():
        if names := [name for name, result in results.items() if not result[control]["beaten"]]:
            sentences.append(f"the system does not beat {description} on {', '.join(names)}")
    return sentences or ["the system beats both controls on every metric"]


def _on_texts(texts: dict[str, Any]) -> list[str]:
    ours, theirs = texts["predictions"], texts["references"]
    sentences = []
    if texts["studies"] < FEW_STUDIES:
        sentences.append(f"too few studies ({texts['studies']}) for the intervals and tests to be trusted")
    if ours["distinct"] * 4 < theirs["distinct"]:
        sentences.append(f"few distinct texts: {ours['distinct']}, where the references have {theirs['distinct']}")
    for key, fault in FAULTS.items():
        if (ours[key] or 0) > (theirs[key] or 0) + TOLERANCE:
            sentences.append(f"{ours[key]:.0%} of the texts {fault}")
    return sentences
