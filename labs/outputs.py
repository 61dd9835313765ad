"""Documents and their pairs as JSON Lines, CSV or PubTator."""

import csv
import json
from collections.abc import Iterable
from typing import TextIO

from cxrmate.files.text import inert_cell

from . import pubtator
from .documents import Document, Span

FORMATS = "jsonl", "csv", "pubtator"
COLUMNS = "id", "exam", "exam_start", "exam_end", "result", "result_start", "result_end"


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
            for result, exam in document.pairs:
                cells = inert_cell(document[exam]), *exam, inert_cell(document[result]), *result
                table.writerow([inert_cell(document.id), *cells])
        else:
            pairs = [{"exam": _quoted(document, e), "result": _quoted(document, r)} for r, e in document.pairs]
            file.write(json.dumps({"id": document.id, "pairs": pairs}, ensure_ascii=False) + "\n")


def _quoted(document: Document, span: Span) -> dict[str, str | int]:
    return {"text": document[span], **span._asdict()}
