"""Tables as people save them: JSON Lines or CSV with any usual separator, plain or gzipped, and Excel workbooks."""

import csv
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from .text import original_cell
from .workbooks import open_sheets

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50  # comments and empty lines do not count
MAX_HEADER_LENGTH = 65536
FENCE = re.compile(r"```\w*\s*")  # left by a copy from a web page
COMMENT = re.compile(rf"(#+|//)[^{SEPARATORS}\w]")  # but `#,study_id` is a header, and `#12` an id
ZIP_START, OLD_EXCEL_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Row = tuple[int, dict[str, Any]]


def read_rows(path: str | Path, required: Sequence[str]) -> Iterator[Row]:
    """Yields each row's line number and its cells, by column name in lower case with `_` between words.

    The cells of a CSV file or a workbook are text. Empty rows, comments and anything above the header are skipped.
    Every row has the columns in `required`, or ValueError names the file, the line and the cause.
    """
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            start = file.buffer.read(4096)
            file.seek(0)
            if start.startswith(ZIP_START):
                yield from _workbook_rows(file.buffer, required)
            elif start.startswith(OLD_EXCEL_START):
                raise ValueError("this is an .xls file or has a password; save it as .xlsx, without one")
            elif b"\0" in start:
                raise ValueError("it holds NUL bytes; save it as UTF-8 text (in Excel, 'CSV UTF-8')")
            else:
                yield from (_json_rows if _is_json(file) else _csv_rows)(file, required)
    except UnicodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _is_json(file: TextIO) -> bool:
    """Looks at the first lines that say anything, and rewinds."""
    if not any(map(str.strip, file)):
        raise ValueError("the file is empty")
    file.seek(0)
    start = "".join(islice((text for text in map(str.strip, file) if not _is_json_aside(text)), 2))
    file.seek(0)
    if re.match(r"\[\s*\{", start):
        raise ValueError("this is a JSON array; save it as JSON Lines, one object a line")
    return start.startswith("{")


def _is_json_aside(text: str) -> bool:
    return not text or text.startswith(("#", "//")) or FENCE.fullmatch(text) is not None


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.removeprefix("\ufeff").strip().lower())


def _refuse_repeats(columns: Sequence[str], line: int) -> None:
    if len(set(columns)) < len(columns):
        for name, count in Counter(columns).items():
            if name and count > 1:
                raise ValueError(f"line {line}: the column {name!r} occurs twice")


def _json_rows(file: TextIO, required: Sequence[str]) -> Iterator[Row]:
    for line, text in enumerate(file, 1):
        text = text.removeprefix("\ufeff").strip()  # joined files keep their byte order marks
        if _is_json_aside(text):
            continue
        try:
            record = json.loads(text)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {line}: not JSON Lines, one whole object a line ({error.msg})") from None
        except RecursionError:
            raise ValueError(f"line {line}: JSON nested too deeply") from None
        if not isinstance(record, dict):
            raise ValueError(f"line {line}: not a JSON object")
        columns = [_column(key) for key in record]
        _refuse_repeats(columns, line)
        if missing := [name for name in required if name not in columns]:
            raise ValueError(f"line {line}: no {', '.join(missing)}")
        yield line, dict(zip(columns, record.values(), strict=True))


def _header(cells: Iterable[str], required: Sequence[str], line: int) -> list[str] | None:
    """The columns, up to the last one that has a name, if they include every required one."""
    columns = [_column(cell) for cell in cells]
    if not set(required) <= set(columns):
        return None
    _refuse_repeats(columns, line)
    while not columns[-1]:
        columns.pop()
    return columns


def _no_header(required: Sequence[str]) -> ValueError:
    return ValueError(f"no header with {', '.join(required)} in the first {HEADER_SEARCH_LINES} lines")


def _holds_data(cells: list[str], columns: list[str]) -> bool:
    """Not an empty row, a comment, a fence or the header again."""
    if not any(cell.strip() for cell in cells) or (len(cells) == 1 and FENCE.fullmatch(cells[0])):
        return False
    if COMMENT.match(cells[0] + " ") and (len(cells) < len(columns) or not any(cells[1:])):
        return False
    return len(cells) < len(columns) or any(_column(cell) != name for cell, name in zip(cells, columns, strict=False))


def _csv_header(file: TextIO, required: Sequence[str]) -> tuple[int, str, list[str], int]:
    """Reads up to the header. Gives its line, its separator, its columns, and its width with any unnamed ones."""
    lines = ((line, text) for line, text in enumerate(file, 1) if text.strip() and not COMMENT.match(text))
    for line, text in islice(lines, HEADER_SEARCH_LINES):
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            cells = next(csv.reader([text[:MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True), [])
            if columns := _header(cells, required, line):
                return line, separator, columns, len(cells)
    raise _no_header(required)


def _csv_rows(file: TextIO, required: Sequence[str]) -> Iterator[Row]:
    header_line, separator, columns, width = _csv_header(file, required)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if _holds_data(cells, columns):
                if any(cell.strip() for cell in cells[width:]):
                    raise ValueError(
                        f"line {line}: more cells than the header has; put quotes round text with {separator!r}"
                    )
                if len(cells) < len(columns):
                    raise ValueError(
                        f"line {line}: the row has {len(cells)} of the header's {len(columns)} cells. Was the file cut"
                        f" short? An empty cell needs its {separator!r}, and text with a line break needs quotes"
                    )
                yield line, dict(zip(columns, map(original_cell, cells), strict=False))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: broken CSV ({error})") from None


def _workbook_rows(file: Any, required: Sequence[str]) -> Iterator[Row]:
    """The rows of the one sheet that has the header."""
    with open_sheets(file) as sheets:
        tables = {name: columns for name, rows in sheets.items() if (columns := _sheet_header(rows, required))}
        if not tables:
            raise _no_header(required)
        if len(tables) > 1:
            raise ValueError(f"the sheets {' and '.join(map(repr, tables))} each hold such a table; keep one")
        [(name, columns)] = tables.items()
        for line, cells in sheets[name]:
            if _holds_data(cells, columns):
                padded = cells + [""] * (len(columns) - len(cells))  # a sheet does not store its empty cells
                yield line, dict(zip(columns, map(original_cell, padded), strict=False))


def _sheet_header(rows: Iterator[tuple[int, list[str]]], required: Sequence[str]) -> list[str] | None:
    headers = (_header(cells, required, line) for line, cells in islice(rows, HEADER_SEARCH_LINES))
    return next(filter(None, headers), None)
