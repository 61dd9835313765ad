"""Users' text, made safe to show."""

import unicodedata


def printable(text: str) -> str:
    """With control characters written as escapes, so that a file name or a report cannot drive a terminal."""
    return "".join(
        letter.encode("unicode_escape").decode() if unicodedata.category(letter) in ("Cc", "Cf", "Cs") else letter
        for letter in text
    )
