"""Users' text, made safe to show."""

import re
import unicodedata

CELL_START = r"(^|[;\t\r\n])"
FORMULA_AHEAD = r"(?='*[ \"]*[-+=@\uff0b\uff0d\uff1d\uff20])"


def printable(text: str) -> str:
    """With control characters written as escapes, so that a file name or a report cannot drive a terminal."""
    return "".join(
        letter.encode("unicode_escape").decode() if unicodedata.category(letter) in ("Cc", "Cf", "Cs") else letter
        for letter in text
    )


def inert_cell(text: str) -> str:
    """With an apostrophe before anything that a spreadsheet would take for a formula.

    That includes a formula after a semicolon or a tab, where a spreadsheet in another locale begins a new cell.
    """
    return re.sub(CELL_START + FORMULA_AHEAD, r"\1'", text)


def original_cell(text: str) -> str:
    """Undoes `inert_cell`."""
    return re.sub(f"{CELL_START}'{FORMULA_AHEAD}", r"\1", text) if "'" in text else text
