"""The review page: one HTML file with the scores, and then the studies, worst first."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cxrmate.metrics.faults import comparisons, contradictions
from cxrmate.metrics.labeller import LABELS, mentions

from . import plots, table
from .bootstrap import LEVEL
from .cases import Answer, Case
from .corpus import Corpus
from .joining import text_of
from .texts import SHARES
from .thumbnails import thumbnails

START = "<!doctype html>\n<!-- cxrmate evaluate -->"
MOST_STUDIES = 2000
Piece = tuple[str, str, str]  # some text, its kind of mark and its finding; both are empty if it has no mark


def write_page(
    path: Path, result: dict[str, Any], cases: Sequence[Case], corpus: Corpus, references: Path
) -> list[str]:
    """Gives notes on what the page lacks."""
    shown = sorted(cases, key=lambda case: case.answers[0].badness(), reverse=True)[:MOST_STUDIES]
    paths = [case.study.images or case.answers[0].report.images for case in shown]
    images = thumbnails(paths)
    notes = []
    if len(shown) < len(cases):
        notes.append(f"The page shows the worst {len(shown)} of {len(cases)} studies; --per-study lists them all.")
    if any(paths[len(images) :]):
        notes.append(f"To keep the page small, only its first {len(images)} studies have their images.")
    if unread := sum(image.fault is not None for study in images for image in study):
        notes.append(f"{unread} of the page's images could not be read; it gives the cause for each.")

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script, style = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.js", "page.css")
    )
    stream = environment.get_template("page.html").stream(
        result=result,
        notes=result["notes"] + notes,
        systems=_names([system.path for system in corpus.systems]),
        references=references.name,
        total=len(cases),
        cases=shown,
        images=images,
        sections=corpus.whole,
        findings=[
            label for label in LABELS if label != "No Finding" and result["labels"].get(label, {}).get("f1") is not None
        ],
        faults=list(SHARES),
        level=LEVEL,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        table=table,
        plots=plots,
        text_of=text_of,
        prediction_pieces=prediction_pieces,
        reference_pieces=reference_pieces,
        evidence=lambda answer, fault: evidence(text_of(answer.report, corpus.whole), fault),
    )
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(stream)
    return notes


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' names, or their paths if the names are the same."""
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else list(map(str, paths))


def prediction_pieces(text: str, answer: Answer) -> list[Piece]:
    stated = dict.fromkeys(answer.found, "found") | dict.fromkeys(answer.invented, "invented")
    return _pieces(text, stated, denied=dict.fromkeys(answer.missed, "denied"))


def reference_pieces(text: str, answers: Sequence[Answer]) -> list[Piece]:
    ours, *others = answers
    stated = dict.fromkeys(ours.found, "found")
    stated |= {label: "missed-by-other" for other in others for label in other.missed}
    stated |= dict.fromkeys(ours.missed, "missed")
    return _pieces(text, stated, denied={label: "denied" for answer in answers for label in answer.invented})


def _pieces(text: str, stated: Mapping[str, str], denied: Mapping[str, str]) -> list[Piece]:
    """The text, cut at each mention that `stated` or `denied` has a mark for."""
    pieces, done = [], 0
    for label, status, start, end in mentions(text) if stated or denied else []:
        if (mark := (stated if status else denied).get(label)) and end > done:
            start = max(start, done)  # the heart and the mediastinum may share their words
            pieces += [(text[done:start], "", ""), (text[start:end], mark, label)]
            done = end
    return [*pieces, (text[done:], "", "")]


def evidence(text: str, fault: str) -> list[str]:
    """The sentences that show a fault."""
    if fault == "contradiction":
        return [sentence for found in contradictions(text)[:1] for sentence in (found.denied_in, found.stated_in)]
    return comparisons(text)[:2] if fault == "invented comparison" else []
