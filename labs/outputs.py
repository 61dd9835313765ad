"""Documents and their pairs as JSON Lines, CSV or PubTator."""

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO

from cxrmate.files.text import inert_cell

from . import pubtator
from .documents import Document, Span
from .fields import Measurement, measurements

FORMATS = "jsonl", "csv", "pubtator"
RESULT_FIELDS = "value", "comparator", "unit", "range", "flag"
COLUMNS = "id", "exam", "exam_start", "exam_end", "result", "result_start", "result_end", "name", *RESULT_FIELDS


def write(documents: Iterable[Document], file: TextIO, format: str = "jsonl") -> None:
    """Open `file` as UTF-8 with newline=""."""
    if format not in FORMATS:
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    table = csv.writer(file)
    if format == "csv":
        table.writerow(COLUMNS)
    for document in documents:
        if format == "pubtator":
            file.writelines(pubtator.lines(document))
        elif format == "csv":
            for found in measurements(document):
                result, exam = found.pair
                cells = (
                    document.id,
                    document[exam],
                    *exam,
                    document[result],
                    *result,
                    found.name,
                    *_fields(found).values(),
                )
                table.writerow(inert_cell(cell) if isinstance(cell, str) else cell for cell in cells)
        else:
            pairs = [
                {
                    "exam": _quoted(document, found.pair.exam) | {"name": found.name},
                    "result": _quoted(document, found.pair.result) | _fields(found),
                }
                for found in measurements(document)
            ]
            file.write(json.dumps({"id": document.id, "pairs": pairs}, ensure_ascii=False) + "\n")


def _fields(found: Measurement) -> dict[str, Any]:
    return {name: getattr(found, name) for name in RESULT_FIELDS}


def _quoted(document: Document, span: Span) -> dict[str, Any]:
    return {"text": document[span], **span._asdict()}
