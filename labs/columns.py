"""A printout's lines as cells, and what a header says of each column."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from .notation import DATE, RANGE_CUE, any_of, pattern

_BAR = regex.compile(r"[|¦│┃║]")
_TAB = regex.compile(r"\t")
_SEMICOLON = regex.compile(r";")
_COMMA = regex.compile(r'"[^"]*+"(*SKIP)(*FAIL)|,')
# A spreadsheet's lines. Outside quotes, a comma between digits is a decimal mark, and one before a space is prose.
_WITH_SEMICOLONS = regex.compile(r"[^;]*+;\S[^;]*+;|[^;]*+;;")
_WITH_COMMAS = regex.compile(r'(?:"[^"]*+"|[^",\t]*+)(?:,(?!\s|(?<=\d,)\d)(?:"[^"]*+"|[^",\t]*+)){2,}+$')
_PADDING = r"\s{2,}+ | \t | (?!(?<=\p{L})\.\s\.\.) \s?[.·…_](?:\s?[.·…_]){2,}+:?\s* | \s?…+\s*"
_CELL = regex.compile(rf'(?:{_PADDING}|[\s"\p{{Cf}}])*+ ((?:(?!{_PADDING}|["\s]*+$).)+)?', regex.VERBOSE)

# A title has the first role that fits.
_TITLES = {
    "other": r"""(?:(?:ris|val|esit|res)\S*_)?(?:preceden\w+|prec\.?|anterior(?:es)?|previ[oa]s?|storico|previous)
        m[eé]tod\w+ t[eé]cnica material[ei]? campione muestra c[oó]d(?:ice|igo|\.)? not[ae]s? comment[oi] comentarios?
        observaciones data fecha ora hora stato""",
    "range": r"""(?:val\w*|int\w*|lim\w*)\.?_?(?:d[ie]_)?r[ie]f\w*\.? l[ií]mit[ei]s? reference
        m[ií]n(?:imo|\.)? m[aá]x(?:imo|\.)? massimo""",
    "unit": r"uni[td]\w*'?(?:_d[ie]_(?:misura|medida))? u\.?_?d?\.?m(?:is)?\.? uds?\.?",
    "flag": r"flag anomal\w+ alarma allarme segn\w*\.? alerta",
    "value": r"(?:risultat[oi]|ris\.|resultados?|esit[oi]|valor[ei]?|valores|result|value|emaitza)(?:_a[ct]tuale?)?",
    "name": r"""esam[ei](?:_richiest[oi])? analisi an[aá]lisis analit[aio] test prova pruebas? examen par[aá]metr[oi]s?
        determina[cz]i\w+ descri\w+ indagin[ei] prestazion[ei] magnitud estudio proba""",
}
_TITLE = pattern(
    rf"\b(?P<range>{RANGE_CUE}) | (?P<date>{DATE}|\b[0-3]?\d/[01]\d\b) |"
    + "|".join(rf"\b(?P<{role}>{any_of(words)})" for role, words in _TITLES.items())
)


class Cell(NamedTuple):
    start: int  # in the line
    end: int
    field: int | None  # how many tabs or bars come before it, if the line has any
    role: str | None = None  # of its column


def cells_of(line: str) -> list[Cell]:
    """Split at the line's divider, and then at padding. Empty cells are left out."""
    cuts = [-1, *(match.start() for match in _divider(line).finditer(line)), len(line)]
    return [
        Cell(*_without_bold(match), field if len(cuts) > 2 else None)
        for field in range(len(cuts) - 1)
        for match in _CELL.finditer(line, cuts[field] + 1, cuts[field + 1])
        if match[1]
    ]


def header_of(line: str, cells: Sequence[Cell]) -> list[Cell]:
    """The titles with their roles, or nothing if the line is no header. Dates head results, unless a title does."""
    if len(cells) == 1:
        titles = [Cell(*match.span(), None, match.lastgroup) for match in _TITLE.finditer(line)]
        if sum(title.end - title.start for title in titles) < 0.7 * len(line.strip()):
            return []
    else:
        titles = [cell._replace(role=_role(line[cell.start : cell.end])) for cell in cells]
    roles = [title.role for title in titles]
    if any(title.role is None and regex.search(r"\d", line[title.start : title.end]) for title in titles):
        return []
    if "value" not in roles and roles.count(None) == 1 and {"name", "unit", "range"} <= set(roles):
        titles = [title._replace(role=title.role or "value") for title in titles]  # whatever it is called
        roles = [title.role for title in titles]
    if "value" in roles:
        is_header = bool({"name", "unit", "range"}.intersection(roles)) and roles.count(None) <= len(roles) / 2
        dated = "other"
    else:
        is_header = None not in roles and (roles.count("date") > 1 or {"name", "date"} <= set(roles))
        dated = "value"
    return [title._replace(role=dated) if title.role == "date" else title for title in titles] if is_header else []


def roles_by_place(cells: Sequence[Cell], header: Sequence[Cell]) -> list[Cell]:
    """A cell's title has its field or, where spaces align them, is the first that it touches or the nearest."""
    if len(cells) < 2 or (cells[0].field is None) != (header[0].field is None):
        return list(cells)
    if header[0].field is not None:
        roles = {title.field: title.role for title in header}
        return [cell._replace(role=roles.get(cell.field)) for cell in cells]
    nearest = (min(header, key=lambda t: max(t.start - cell.end, cell.start - t.end, -1)) for cell in cells)
    return [cell._replace(role=title.role) for cell, title in zip(cells, nearest, strict=True)]


def roles_by_count(cells: Sequence[Cell], header: Sequence[Cell]) -> list[Cell]:
    """For a table that is not aligned: only a row with a cell for each title has roles."""
    if len(cells) != len(header):
        return list(cells)
    return [cell._replace(role=title.role) for cell, title in zip(cells, header, strict=True)]


def _divider(line: str) -> regex.Pattern[str]:
    if _BAR.search(line):
        return _BAR
    if _WITH_SEMICOLONS.match(line):
        return _SEMICOLON
    return _COMMA if _WITH_COMMAS.match(line) else _TAB


def _without_bold(cell: regex.Match[str]) -> tuple[int, int]:
    """Markdown's."""
    is_bold = regex.fullmatch(r"\*\*[^*]+\*\*", cell[1])
    return (cell.start(1) + 2, cell.end(1) - 2) if is_bold else cell.span(1)


def _role(title: str) -> str | None:
    match = _TITLE.match(title)
    return match.lastgroup if match else None
