"""The studies that a trainer reads."""

from pathlib import Path

from cxrmate.data.manifest import Study, read_manifest


def read_studies(path: str | Path, split: str | None = None) -> list[Study]:
    """The studies of a manifest or of a prepared data set, or those of one split. Each has an image."""
    return read_manifest(path, split)
