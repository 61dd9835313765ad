"""The text normalisation of the RRG24 protocol."""

import re

_TOKEN = re.compile(r"\w+|[^\w\s]+")


def normalise(text: str) -> str:
    """Lower-cases, and puts one space between runs of word characters and runs of other characters."""
    return " ".join(_TOKEN.findall(text.lower()))


def has_words(text: str) -> bool:
    return bool(re.search(r"\w", text))
