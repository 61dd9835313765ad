"""The result as tables of text, for a terminal and for the page."""

from collections.abc import Sequence
from typing import Any

from cxrmate.files.text import printable

from .bootstrap import LEVEL
from .texts import SHARES

TITLES = {"findings": "Findings", "impression": "Impression", "both": "Whole reports"}
Rows = list[list[str]]  # the first is the header


def render(result: dict[str, Any]) -> str:
    blocks = []
    for section, texts in result["texts"].items():
        title = f"{TITLES[section]}, {texts['studies']} studies"
        blocks.append([title, *_align(_score_rows(result[section])), "", *_align(text_rows(texts))])
    if any(line.endswith("!") or " ! " in line for block in blocks for line in block):
        blocks.append([f"! marks a control that the system does not beat (paired bootstrap, p < {1 - LEVEL:.2f})."])
    tables = {
        f"Each finding, with {LEVEL:.0%} intervals": finding_rows(result["labels"]),
        "Probabilities": probability_rows(result["labels"]),
        **group_tables(result),
    }
    blocks += [[title, *_align(rows)] for title, rows in tables.items() if len(rows) > 1]
    blocks.append(["Signature", *(f"  {part}" for part in result["signature"].split(" "))])
    blocks += [result["notes"], result["verdicts"]]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def figure(value: float | None, bounds: Sequence[float] | None = None, digits: int = 3) -> str:
    if value is None:
        return "-"
    return f"{value:.{digits}f} {_interval(bounds, digits)}" if bounds else f"{value:.{digits}f}"


def _interval(bounds: Sequence[float], digits: int = 4) -> str:
    return f"[{bounds[0]:.{digits}f}, {bounds[1]:.{digits}f}]"


def _score_rows(results: dict[str, Any]) -> Rows:
    header = ["", "score", f"{LEVEL:.0%} interval", "shuffled  ", "fixed  "]
    if any("compared" in result for result in results.values()):
        header += ["compared", "difference", header[2], "p"]
    rows = [header]
    for name, result in results.items():
        if result["score"] is None:
            rows.append([name, "no score", *[""] * (len(header) - 2)])
            continue
        row = [name, f"{result['score']:.4f}", _interval(result["interval"])]
        row += [f"{result[key]['score']:.4f} {' ' if result[key]['beaten'] else '!'}" for key in ("shuffled", "fixed")]
        if other := result.get("compared"):
            row += [f"{other['score']:.4f}", f"{other['difference']:+.4f}", _interval(other["difference_interval"])]
            row.append(f"{other['p']:.3f}")
        rows.append(row)
    return rows


def text_rows(texts: dict[str, Any]) -> Rows:
    rows = [["", "distinct", *SHARES]]
    for role, found in texts.items():
        if role != "studies":
            shares = ["-" if found[key] is None else f"{found[key]:.1%}" for key in SHARES.values()]
            rows.append([role, f"{found['distinct']} ({found['distinct_share']:.1%})", *shares])
    return rows


def rate(entry: dict[str, Any], name: str) -> str:
    """A finding's precision, recall or F1, or a dash if it has no cases to be a share of."""
    bounds = entry[f"{name}_interval"]
    return figure(entry[name] if bounds else None, bounds, digits=2)


def finding_rows(labels: dict[str, Any]) -> Rows:
    entries = {name: entry for name, entry in labels.items() if entry["f1"] is not None}
    compared = any("f1" in entry.get("compared", {}) for entry in entries.values())
    rows = [["", "support", "missed", "invented", "precision", "recall", "F1", *(["compared F1", "p"] * compared)]]
    for name, entry in entries.items():
        row = [name, *(str(entry[key]) for key in ("support", "missed", "invented"))]
        row += [rate(entry, key) for key in ("precision", "recall", "f1")]
        rows.append(row + ([rate(entry["compared"], "f1"), f"{entry['compared']['p']:.3f}"] if compared else []))
    return rows


def probability_rows(labels: dict[str, Any]) -> Rows:
    compared = any("auroc" in entry.get("compared", {}) for entry in labels.values())
    rows = [["", "support", "AUROC", "Brier score", "calibration error", *(["compared AUROC"] * compared)]]
    for name, entry in labels.items():
        if "auroc" in entry:
            row = [name, str(entry["support"]), *(figure(entry[k], entry[f"{k}_interval"]) for k in ("auroc", "brier"))]
            other = entry.get("compared", {})
            rows.append(
                [*row, figure(entry["ece"]), *[figure(other.get("auroc"), other.get("auroc_interval"))] * compared]
            )
    return rows


def group_tables(result: dict[str, Any]) -> dict[str, Rows]:
    """By title. Each section has a table with a row for each group, and another if a system was compared."""
    tables: dict[str, Rows] = {}
    for section in result["texts"] if "groups" in result else []:
        names = [name for name, found in result[section].items() if found["score"] is not None]
        header = [result["by"], "studies", *names]
        own, differences = [header], [header]
        for value, group in result["groups"].items():
            if section in group and names:
                start, scores = [value, str(group["studies"])], [group[section][name] for name in names]
                own.append(start + [figure(each["score"], each["interval"]) for each in scores])
                if tests := [each["compared"] for each in scores if "compared" in each]:
                    differences.append(start + [figure(t["difference"], t["difference_interval"]) for t in tests])
        title = f"{TITLES[section]} by {result['by']}"
        tables |= {title: own, f"{title}, minus the compared system": differences}
    return {title: rows for title, rows in tables.items() if len(rows) > 1}


def _align(rows: Rows) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]
