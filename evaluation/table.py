"""The result as text for a terminal."""

from collections.abc import Sequence
from typing import Any

from .bootstrap import LEVEL

TITLES = {"findings": "Findings", "impression": "Impression", "both": "Both sections joined"}
SHARES = {"looping_share": "loop", "cut_share": "cut", "empty_share": "empty"}


def render(result: dict[str, Any]) -> str:
    blocks = [
        "\n".join([f"{TITLES[section]}, {texts['studies']} studies", *_scores(result[section]), "", *_texts(texts)])
        for section, texts in result["texts"].items()
    ]
    if any("!" in block for block in blocks):
        blocks.append(f"! marks a control that the system does not beat (paired bootstrap, p < {1 - LEVEL:.2f}).")
    blocks += ["\n".join(result["verdicts"]), "\n".join(result["notes"])]
    blocks.append("Signature\n  " + result["signature"].replace(" ", "\n  "))
    return "\n\n".join(filter(None, blocks))


def _interval(bounds: Sequence[float]) -> str:
    return f"[{bounds[0]:.4f}, {bounds[1]:.4f}]"


def _scores(results: dict[str, Any]) -> list[str]:
    header = ["", "score", f"{LEVEL:.0%} interval", "shuffled  ", "fixed  "]
    rows = []
    for name, result in results.items():
        row = [name, f"{result['score']:.4f}", _interval(result["interval"])]
        row += [f"{result[key]['score']:.4f} {' ' if result[key]['beaten'] else '!'}" for key in ("shuffled", "fixed")]
        if other := result.get("compared"):
            row += [f"{other['score']:.4f}", f"{other['difference']:+.4f}", _interval(other["difference_interval"])]
            row.append(f"{other['p']:.3f}")
        rows.append(row)
    return _align([[*header, "compared", "difference", header[2], "p"][: len(rows[0])], *rows])


def _texts(texts: dict[str, Any]) -> list[str]:
    rows = [["", "distinct", *SHARES.values()]]
    for role, found in texts.items():
        if role != "studies":
            shares = ["-" if found[key] is None else f"{found[key]:.1%}" for key in SHARES]
            rows.append([role, f"{found['distinct']} ({found['distinct_share']:.1%})", *shares])
    return _align(rows)


def _align(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]
