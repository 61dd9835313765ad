"""Records as text for people, and as JSON Lines."""

import json
import textwrap

from cxrmate.decoding.sections import SECTIONS
from cxrmate.files.text import printable

from .settings import Record

WIDTH = 100
LABEL_WIDTH = 12


def format_record(record: Record) -> str:
    """A readable report, without a final newline. Control characters are shown as escapes."""
    rows = [_row("Study", record["study_id"])]
    views = [f" ({view})" for view in record.get("views", [])] or [""] * len(record["images"])
    rows += [_row("" if place else "Images", path + views[place]) for place, path in enumerate(record["images"])]
    if "error" in record:
        return "\n".join([*rows, _row("Error", record["error"])])
    rows.append(_row("Model", record["model"]))
    for section in SECTIONS:
        if record[section] is not None:
            lines = textwrap.wrap(record[section], WIDTH - LABEL_WIDTH, break_on_hyphens=False) or ["(not reached)"]
            rows += [_row("" if place else section.capitalize(), line) for place, line in enumerate(lines)]
    if "agreement" in record:
        rows += [_row("" if place else "Agreement", line) for place, line in enumerate(_agreement_lines(record))]
    if record["truncated"]:
        rows.append(_row("Note", "The report was cut at the length limit."))
    rows += [_row("Warning", warning) for warning in record.get("warnings", [])]
    return "\n".join(rows)


def json_line(record: Record) -> str:
    return json.dumps(record) + "\n"


def _agreement_lines(record: Record) -> list[str]:
    if record["agreement"] is None:
        return ["(for English reports only)"]
    return [
        f"{int(100 * share + 0.5):3}%  {finding}{'' if finding in record['stated'] else ' (left out of the report)'}"
        for finding, share in record["agreement"].items()
        if share or finding in record["stated"]
    ] or ["(no sample states a listed finding)"]


def _row(label: str, text: str) -> str:
    return f"{label + ':' if label else '':{LABEL_WIDTH}}{printable(text)}"
