"""Records as text for people, and as JSON Lines."""

import json
import textwrap

from cxrmate.decoding.sections import SECTIONS, report_text
from cxrmate.files.text import printable

from .mentions import NO_FINDING, mentions
from .settings import Record

WIDTH = 100
LABEL_WIDTH = 12
LEAST_SHOWN = 0.1  # of the probabilities of findings that the report does not follow from


def format_record(record: Record) -> str:
    """A readable report, without a final newline. Control characters are shown as escapes."""
    rows = [_row("Study", record["study_id"])]
    views = [f" ({view})" for view in record.get("views", [])] or [""] * len(record["images"])
    rows += [_row("" if place else "Images", path + views[place]) for place, path in enumerate(record["images"])]
    if "error" in record:
        return "\n".join([*rows, _row("Error", record["error"])])
    if "prior" in record:
        rows.append(_row("Prior", record["prior"]))
    rows.append(_row("Model", record["model"]))
    for section in SECTIONS:
        if record[section] is not None:
            lines = textwrap.wrap(record[section], WIDTH - LABEL_WIDTH, break_on_hyphens=False) or ["(not reached)"]
            rows += [_row("" if place else section.capitalize(), line) for place, line in enumerate(lines)]
    if "probabilities" in record:
        rows += [_row("" if place else "Estimates", line) for place, line in enumerate(_probability_lines(record))]
    if "agreement" in record:
        rows += [_row("" if place else "Agreement", line) for place, line in enumerate(_agreement_lines(record))]
    if "locations" in record:
        rows += [_row("" if place else "Looked at", line) for place, line in enumerate(_location_lines(record))]
    if record["truncated"]:
        rows.append(_row("Note", "The report was cut at the length limit."))
    rows += [_row("Warning", warning) for warning in record.get("warnings", [])]
    return "\n".join(rows)


def json_line(record: Record) -> str:
    return json.dumps(record) + "\n"


def _probability_lines(record: Record) -> list[str]:
    ranked, present = sorted(record["probabilities"].items(), key=lambda item: -item[1]), record["present"]
    lines = [
        f"{_percent(probability):>4}  {finding}{' (taken as present)' if finding in present else ''}"
        for finding, probability in ranked
        if probability >= LEAST_SHOWN or finding in present
    ]
    if len(lines) < len(ranked):
        lines.append(f"({'the other' if lines else 'all'} findings are under {_percent(LEAST_SHOWN)})")
    return lines


def _agreement_lines(record: Record) -> list[str]:
    if record["agreement"] is None:
        return ["(for English reports only)"]
    names = {finding: f"{finding} ({said})" for finding, said in mentions(report_text(record)).items()}
    names[NO_FINDING] = "of the samples state no abnormality"
    return [
        f"{_percent(share):>4}  {names[finding]}"
        for finding, share in record["agreement"].items()
        if share or finding in record["stated"]
    ] or ["(no sample states a listed finding)"]


def _location_lines(record: Record) -> list[str]:
    """Only a finding head's maps have beaten the controls, so the others are left to the JSON."""
    lines = [
        f"image {entry['image'] + 1}, {_percent(entry['x'])} across, {_percent(entry['y'])} down: {entry['sentence']}"
        for entry in record["locations"]
        if entry["method"] == "finding head"
    ]
    if len(lines) < len(record["locations"]):
        lines.append("(maps that no finding head gave are unreliable, and are in the JSON only)")
    return lines or ["(no sentence states a finding)"]


def _percent(share: float) -> str:
    return f"{int(100 * share + 0.5)}%"


def _row(label: str, text: str) -> str:
    return f"{label + ':' if label else '':{LABEL_WIDTH}}{printable(text)}"
