"""What a report says of a finding, and where."""

from enum import IntEnum
from typing import NamedTuple


class Status(IntEnum):
    """Of several mentions of a finding, the highest counts."""

    NEGATIVE = 0
    UNCERTAIN = 1
    POSITIVE = 2


class Mention(NamedTuple):
    """A finding's words are `text[start:end]`."""

    label: str
    status: Status
    start: int
    end: int
