"""Tables as people save them: JSON Lines, or CSV with any usual separator. Either may be gzipped."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
FENCE = re.compile(r"```\w*\s*")  # left by a copy from a web page

Row = tuple[int, dict[str, Any]]


def read_rows(path: str | Path, required: Sequence[str]) -> Iterator[Row]:
    """Yields each row's line number and its cells, by column name in lower case with `_` between words.

    CSV cells stay text. Empty rows and anything above a CSV's header are skipped. Every row has the columns in
    `required`, or ValueError names the file, the line and the cause.
    """
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            start = file.read(4096).lstrip()
            file.seek(0)
            if not start:
                raise ValueError("the file is empty")
            if "\0" in start:
                raise ValueError("it holds NUL bytes; save it as UTF-8 text (in Excel, 'CSV UTF-8')")
            if re.match(r"\[\s*\{", start):
                raise ValueError("this is a JSON array; save it as JSON Lines, one object a line")
            is_json = re.match(r"((#|//|```).*\s+)*\{", start)
            yield from (_json_rows if is_json else _csv_rows)(file, required)
    except UnicodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.removeprefix("\ufeff").strip().lower())


def _refuse_repeats(columns: Sequence[str], line: int) -> None:
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise ValueError(f"line {line}: the column {repeated[0]!r} occurs twice")


def _json_rows(file: TextIO, required: Sequence[str]) -> Iterator[Row]:
    for line, text in enumerate(file, 1):
        text = text.removeprefix("\ufeff").strip()  # joined files keep their byte order marks
        if not text or text.startswith(("#", "//")) or FENCE.fullmatch(text):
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


def _find_header(file: TextIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Reads up to the first line that names every required column; gives its number, separator and columns."""
    for line, text in enumerate(islice(file, HEADER_SEARCH_LINES), 1):
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            cells = next(csv.reader([text[:65536]], delimiter=separator, skipinitialspace=True), [])
            columns = [_column(cell) for cell in cells]
            if set(required) <= set(columns):
                _refuse_repeats(columns, line)
                return line, separator, columns
    raise ValueError(f"no header with {', '.join(required)} in the first {HEADER_SEARCH_LINES} lines")


def _holds_data(cells: list[str], columns: list[str]) -> bool:
    """Not an empty row, a fence or the header again."""
    if not any(cell.strip() for cell in cells) or (len(cells) == 1 and FENCE.fullmatch(cells[0])):
        return False
    return len(cells) != len(columns) or any(_column(cell) != name for cell, name in zip(cells, columns, strict=True))


def _csv_rows(file: TextIO, required: Sequence[str]) -> Iterator[Row]:
    header_line, separator, columns = _find_header(file, required)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise ValueError(
                    f"line {line}: more cells than the header has; put quotes round text with {separator!r}"
                )
            if _holds_data(cells, columns):
                if len(cells) == 1 < len(columns):
                    raise ValueError(
                        f"line {line}: one cell, where the header has {len(columns)} split by {separator!r}"
                    )
                yield line, dict(zip(columns, cells + [""] * len(columns), strict=False))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: broken CSV ({error})") from None
