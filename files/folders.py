"""Writing a folder whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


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
