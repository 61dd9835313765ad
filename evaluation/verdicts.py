"""Saying in words what the controls and the comparison show."""

from collections.abc import Sequence
from typing import Any

FEW_STUDIES = 30
CONTROLS = {"shuffled": "the same reports shuffled among the studies", "fixed": "one fixed report for all studies"}
# A share is remarked on when it is this far above the references' own.
TOLERANCE = 0.02
FAULTS = {
    "looping_share": "loop",
    "empty_share": "are empty",
    "cut_share": "belong to a report that was cut short",
    "contradiction_share": "contradict themselves",
    "invented_comparison_share": "compare with an earlier study that was not given",
}


def judge(result: dict[str, Any], systems: Sequence[str]) -> list[str]:
    """One sentence for each thing that a reader of the scores should know. The comparison comes last."""
    scores = {
        section: {name: found for name, found in result[section].items() if found["score"] is not None}
        for section in result["texts"]
    }
    verdicts = [
        f"{section}: {sentence}."
        for section, texts in result["texts"].items()
        for sentence in _on_scores(scores[section]) + _on_texts(texts)
    ]
    if len(systems) > 1:
        parts = scores | {"F1 of each finding": result["labels"]}
        verdicts += [f"{part}: {line}." for part, found in parts.items() for line in _on_comparison(found, *systems)]
    return verdicts


def _on_scores(results: dict[str, Any]) -> list[str]:
    sentences = []
    for control, description in CONTROLS.items():
        if names := [name for name, result in results.items() if not result[control]["beaten"]]:
            sentences.append(f"the system does not beat {description} on {', '.join(names)}")
    return sentences or (["the system beats both controls on every metric"] if results else [])


def _on_texts(texts: dict[str, Any]) -> list[str]:
    ours, theirs = texts["predictions"], texts.get("references", {})
    sentences = []
    if texts["studies"] < FEW_STUDIES:
        sentences.append(f"too few studies ({texts['studies']}) for the intervals and tests to be trusted")
    if ours["distinct"] * 4 < theirs.get("distinct", 0):
        sentences.append(f"few distinct texts: {ours['distinct']}, where the references have {theirs['distinct']}")
    for key, fault in FAULTS.items():
        if (ours[key] or 0) > (theirs.get(key) or 0) + TOLERANCE:
            sentences.append(f"{ours[key]:.0%} of the texts {fault}")
    return sentences


def _on_comparison(results: dict[str, Any], ours: str, other: str) -> list[str]:
    tests = {name: found["compared"] for name, found in results.items() if "p" in found.get("compared", {})}
    sentences = [
        f"{ours} is significantly {word} than {other} on {', '.join(names)}"
        for key, word in (("beaten", "better"), ("worse", "worse"))
        if (names := [name for name, test in tests.items() if test[key]])
    ]
    return sentences or ([f"no significant difference between {ours} and {other}"] if tests else [])
