"""The CSV file with a row for each study."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from cxrmate.files.text import inert_cell

from .cases import Case
from .joining import text_of
from .scoring import Scoring

START = "study_id,errors,"
LISTS = "missed", "invented", "found", "faults"


def write_per_study(path: Path, cases: Sequence[Case], scoring: Scoring, by: str | None) -> None:
    is_ascii = all(str(cell).isascii() for row in _rows(cases, scoring, by) for cell in row)
    encoding = "utf-8" if is_ascii else "utf-8-sig"  # Excel needs the mark to read accents
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        rows = _rows(cases, scoring, by)
        csv.writer(file).writerows(
            [inert_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def _rows(cases: Sequence[Case], scoring: Scoring, by: str | None) -> Iterator[list[object]]:
    scores = [(name, metric.name) for name, section in scoring.sections.items() for metric in section.metrics]
    own = ["errors", *LISTS, *(f"{section}_{metric}" for section, metric in scores), "prediction"]
    compared = [f"compared_{name}" for name in own] if len(scoring.corpus.systems) > 1 else []
    header = ["study_id", *own, *compared, "reference"]
    yield [*header, *([f"group_{by}" if by in header else by] if by else [])]
    sections = scoring.corpus.whole
    for case in cases:
        row: list[object] = [case.study.study_id]
        for answer in case.answers:
            row += [answer.errors if case.judged else None, *("|".join(getattr(answer, name)) for name in LISTS)]
            row += [round(answer.scores[key], 6) if key in answer.scores else None for key in scores]
            row.append(text_of(answer.report, sections))
        row.append(text_of(case.study, sections) if case.labels is None else "|".join(case.labels))
        yield row + ([case.group] if by else [])
