"""Writing a model's folder quietly, and whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from transformers.utils import logging


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A draft that becomes `target` if the block succeeds. `target` must be absent or empty."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target}: it exists and is not empty; choose another output")
    draft = target.with_name(f".{target.name}.{uuid4().hex[:8]}")
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars and loading reports."""
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def save(model: Any, processor: Any, folder: Path) -> None:
    """Weights, settings, vocabulary, and the code that loads them without this package."""
    with quiet():
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
