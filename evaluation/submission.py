"""The RRG24 submission files: one for each section, one report a line, in the data set's order."""

from collections.abc import Sequence
from pathlib import Path

from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS

from .joining import System

PLACEHOLDER = "to_generate"  # stands for each section of the hidden test set


def write_submission(system: System, references: Sequence[Study], folder: Path) -> list[str]:
    """Writes a line for each study whose reference has the section, and says what it wrote."""
    files = {}
    for section in filter(system.wrote, SECTIONS):
        if texts := system.texts([study for study in references if getattr(study, section)], [section]):
            files[folder / f"{section}.txt"] = "".join(" ".join(text.split()) + "\n" for text in texts).encode()
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise FileExistsError(f"{path} exists and holds something else; remove it or export to another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return [f"Wrote {len(content.splitlines())} lines to {path}." for path, content in files.items()]
