"""A run's output as CSV.

A record's columns are not known until the run ends. So the records gather in a JSON Lines file beside the table,
from which a killed run goes on, and the table is written whole at the end.
"""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cxrmate.files.folders import replacing
from cxrmate.files.tables import read_rows
from cxrmate.files.text import inert_cell

from .grouping import Plan
from .output import OutputFile
from .settings import Record

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FIRST_COLUMNS = ("study_id", "images", "findings", "impression", "truncated", "error")
LISTED_COLUMNS = (
    "views",
    "warnings",
    "stated",
    "present",
)  # their items are joined for the reader; other lists are JSON


class SpreadsheetFile(OutputFile):
    """The reports that the table at `path` already holds are kept, and its errors are tried again."""

    def __init__(self, path: Path, plan: Plan, stamp: Record) -> None:
        self.table = path
        self.earlier: dict[int, Record] = {}
        super().__init__(path.with_name(f"{path.name}.unfinished.jsonl"), plan, stamp)

    def close(self) -> None:
        super().close()
        with suppress(FileNotFoundError):
            if not self.path.stat().st_size:
                self.path.unlink()

    def is_written(self) -> list[bool]:
        return [written or place in self.earlier for place, written in enumerate(super().is_written())]

    def add(self, records: dict[int, Record]) -> None:
        super().add({place: record for place, record in records.items() if place not in self.earlier})

    def finish(self) -> None:
        if self.lines:
            with self._saving():
                self._write_table()
        super().close()
        self.path.unlink()

    def _recover(self) -> None:
        places = {study.study_id: place for place, study in enumerate(self.studies)}
        has_rows = self.table.exists() and self.table.stat().st_size
        for line, row in read_rows(self.table, ["study_id"]) if has_rows else []:
            record = {name: cell for name, cell in row.items() if cell or name != "error"}
            with suppress(KeyError, TypeError, ValueError):
                record["settings"] = json.loads(record["settings"])
            self._require_own(record, places, self.table, line)
            if places[record["study_id"]] in self.earlier:
                raise ValueError(f"{self.table}: line {line} repeats a study. It was left as it is")
            if "error" not in record:
                self.earlier[places[record["study_id"]]] = record
        super()._recover()

    def _rows(self) -> Iterator[dict[str, str]]:
        """In the order of the input, and without null values, so that a section not asked for gets no column."""
        with self.path.open("rb") as lines:
            for place, offset in enumerate(self.offsets):
                if (record := self.earlier.get(place)) is None:
                    lines.seek(offset)
                    record = json.loads(lines.readline())
                yield {name: _cell(name, value) for name, value in record.items() if value is not None}

    def _write_table(self) -> None:
        names, is_ascii = {"error": None}, True
        for row in self._rows():
            names |= dict.fromkeys(row)
            is_ascii &= all(map(str.isascii, row.values()))
        columns = [name for name in FIRST_COLUMNS if name in names] + sorted(names.keys() - set(FIRST_COLUMNS))
        encoding = "utf-8" if is_ascii else "utf-8-sig"  # Excel needs the mark to read accents
        with (
            replacing(self.table) as draft,
            draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        ):
            separator = SEPARATORS[self.table.suffix.lower()]
            writer = csv.DictWriter(file, columns, delimiter=separator, quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(self._rows())


def _cell(column: str, value: Any) -> str:
    if column in LISTED_COLUMNS and isinstance(value, list):
        value = "; ".join(map(str, value))
    return inert_cell(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
