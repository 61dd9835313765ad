"""Writing a model and its processor."""

from pathlib import Path
from typing import Any

from cxrmate.files.libraries import quiet


def save(model: Any, processor: Any, folder: Path) -> None:
    """Weights, settings, vocabulary, and the code that loads them without this package."""
    with quiet():
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
