"""What others are told that a model is called."""

from pathlib import Path


def public_name(model: str | Path) -> str:
    """A Hub id as it is, and a folder without its path, which can name a person or a project."""
    return Path(model).resolve().name if Path(model).is_dir() else str(model)
