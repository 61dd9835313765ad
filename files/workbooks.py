"""The sheets of an Excel workbook, as rows of text."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

Sheet = Iterator[tuple[int, list[str]]]  # each row that is not empty, with its number


@contextmanager
def open_sheets(file: BinaryIO) -> Iterator[dict[str, Sheet]]:
    """The visible sheets by name. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except (BadZipFile, ParseError, KeyError, OSError):
        raise ValueError("a zip file, but not a whole .xlsx workbook; unpack it, or save it as .xlsx") from None
    with closing(workbook):
        yield {sheet.title: _rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


def _rows(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs store wrong ones, which would cut the table
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            if any(cells := [_text(cell) for cell in row]):
                yield number, cells
    except (BadZipFile, ParseError):
        raise ValueError(f"the sheet {sheet.title!r} is damaged") from None


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        raise ValueError(f"cell {cell.coordinate} of the sheet {cell.parent.title!r} holds the error {value}")
    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value)  # a carriage return is stored as _x000D_
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and float(value).is_integer():
        shown_digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0  # 7 may be shown as 007
        return str(int(value)).zfill(shown_digits)
    return str(value)
