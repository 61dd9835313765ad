"""The output file of a run, which is also its only state.

Records are appended as their batches finish, so a kill or a full disk leaves at worst half a line. When every study
has one, the file is put in the order of the input, by writing a copy and renaming it.
"""

import json
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from cxrmate.files.folders import replacing

from .context import context_digest
from .formatting import json_line
from .grouping import Plan
from .settings import Record, images_digest

LINE_START = b'{"study_id": '
MAX_LINE_BYTES = 2**26


class OutputFile:
    """Opens `path` for the run of `plan` under `stamp`. ValueError, and no change, if it holds anything else.

    The caller keeps other processes away from the path.
    """

    def __init__(self, path: Path, plan: Plan, stamp: Record) -> None:
        self.path, self.studies, self.priors, self.stamp = path, plan.studies, plan.priors, stamp
        self.offsets = array("q", [-1]) * len(self.studies)  # where each study's latest line begins
        self.failed: set[int] = set()
        self.lines = 0
        self.file = path.open("a+b", buffering=0)
        try:
            self._recover()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.file.close()

    def is_written(self) -> list[bool]:
        return [offset >= 0 for offset in self.offsets]

    def add(self, records: dict[int, Record]) -> None:
        """A report is never replaced. An error is, once the study has been tried again."""
        with self._saving():
            for place, record in records.items():
                line = json_line(record).encode()
                if self.offsets[place] >= 0 and (place not in self.failed or self._holds(place, line)):
                    continue
                self._note(place, record, self.file.seek(0, os.SEEK_END))
                while line:
                    line = line[self.file.write(line) :]
            os.fsync(self.file.fileno())

    def finish(self) -> None:
        """Leaves one line for each study, in the order of the input."""
        if self.lines == len(self.studies) and all(a < b for a, b in pairwise(self.offsets)):
            return
        with self._saving(), replacing(self.path) as draft:
            with draft.open("wb") as copy, self.path.open("rb") as lines:
                for offset in self.offsets:
                    lines.seek(offset)
                    copy.write(lines.readline())
            self.close()  # Windows replaces no open file

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"{self.path}: {error.strerror}; the records so far are kept, and the same command will finish the run"
            ) from None

    def _holds(self, place: int, line: bytes) -> bool:
        self.file.seek(self.offsets[place])
        return self.file.read(len(line)) == line

    def _note(self, place: int, record: Record, offset: int) -> None:
        self.offsets[place] = offset
        self.lines += 1
        (self.failed.add if "error" in record else self.failed.discard)(place)

    def _recover(self) -> None:
        places = {study.study_id: place for place, study in enumerate(self.studies)}
        offset, line = 0, b"\n"
        with self.path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                try:
                    record: Record = json.loads(line) if line.strip() else {}
                except (ValueError, RecursionError):
                    if _is_torn(line):
                        self.file.truncate(offset)
                        return
                    record = {}
                if line.strip():
                    self._require_own(record, places, self.path, number)
                    self._note(places[record["study_id"]], record, offset)
                offset += len(line)
        if not line.endswith(b"\n"):
            with self._saving():
                self.file.write(b"\n")

    def _require_own(self, record: Record, places: dict[str, int], path: Path, line: int) -> None:
        if cause := self._why_foreign(record, places):
            raise ValueError(f"{path}: line {line} {cause}. It was left as it is; name another output")

    def _why_foreign(self, record: Record, places: dict[str, int]) -> str | None:
        if not isinstance(record, dict) or not record.keys() >= {"study_id", "model", "images_digest", *self.stamp}:
            return "is not a record of `cxrmate generate`"
        if record["model_digest"] != self.stamp["model_digest"]:
            return f"was written by another model ({record['model']!r}, digest {record['model_digest']})"
        if record["settings"] != self.stamp["settings"]:
            return f"was written with other settings ({record['settings'] or 'the defaults'})"
        place = places.get(str(record["study_id"]))
        if place is None:
            return "is of another run: its study is not in this input"
        if "error" in record:
            return None
        if self.offsets[place] >= 0 and place not in self.failed:
            return "repeats a study"
        study = self.studies[place]
        if images_digest(study.images) != record["images_digest"]:
            return "is of another run: the study of that id now has other images, or one is missing"
        if context_digest(study, self.priors.get(study.study_id)) != (record.get("context_digest") or None):
            return "is of another run: the study of that id now has another indication or prior"
        return None


def _is_torn(line: bytes) -> bool:
    """Whether this is the start of a record whose writing was cut off. A power cut can leave zeros after it."""
    start = line.rstrip(b"\0")[: len(LINE_START)]
    return not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES and LINE_START.startswith(start)
