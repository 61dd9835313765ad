"""The RRG24 submission files: one for each section, one report a line, in the data set's order."""

from collections.abc import Sequence
from pathlib import Path

from cxrmate.data.prepared import LEFT_OUT, NO_REPORT, is_prepared, read_summary
from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.files.tables import read_rows

from .joining import System


def write_submission(system: System, references: Sequence[Study], folder: Path, source: Path) -> list[str]:
    """Writes a line for each study whose reference, from `source`, has or withholds the section. Says what it wrote.

    A study without a report gets an empty line, so that no later one moves.
    """
    _require_every_study(source, {study.split for study in references})
    files, notes = {}, []
    for section in filter(system.wrote, SECTIONS):
        asked = [study for study in references if getattr(study, section) or section in study.withheld]
        if lines := [" ".join(text.split()) for text in system.texts(asked, [section])]:
            path = folder / f"{section}.txt"
            files[path] = "".join(line + "\n" for line in lines).encode()
            empty = f", {lines.count('')} of them empty" if "" in lines else ""
            notes.append(f"Wrote {len(lines)} lines to {path}{empty}.")
    if not files:
        raise ValueError(f"{source}: nothing to export; it neither gives nor withholds a section that was predicted")
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise FileExistsError(f"{path} exists and holds something else; remove it or export to another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return notes


def _require_every_study(source: Path, splits: set[str | None]) -> None:
    """Lines are matched by their place alone, so a copy of RRG24 that lacks a study cannot give a submission."""
    folder = source if source.is_dir() else source.parent
    if not (is_prepared(folder) and read_summary(folder).get("kind") == "rrg24"):
        return
    listing = folder / LEFT_OUT
    rows = read_rows(listing, ["reason", "split"]) if listing.is_file() and listing.stat().st_size else []
    for _, row in rows:
        if row["split"] in splits and row["reason"] != NO_REPORT and not row.get("keeps_its_line"):
            raise ValueError(
                f"{source}: {row['study_id']} was left out, so every later line would be another study's. "
                "Run `cxrmate prepare` again: it keeps a line for each study of a test set"
            )
