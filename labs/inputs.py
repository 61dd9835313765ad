"""Documents from plain text files, PubTator files and folders of them."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from . import pubtator
from .documents import Document

MAX_BYTES = 100_000_000  # of one file
SUFFIXES = ".txt", ".pubtator"  # of the files that are read in a folder

Source = str | Path | Document
Sources = Source | Iterable[Source]
logger = logging.getLogger(__name__)


def read(sources: Sources) -> list[Document]:
    """Labelled documents: every file must be PubTator."""
    return list(documents(sources, labelled=True))


def documents(
    sources: Sources, labelled: bool = False, on_error: Callable[[Exception], None] | None = None
) -> Iterator[Document]:
    """A plain file's id is its path, and "-" is standard input. With `on_error`, a bad file does not stop the rest."""
    seen: set[str] = set()
    for source in _files([sources] if isinstance(sources, Source) else sources):
        try:
            found = [source] if isinstance(source, Document) else _read(source, labelled)
            if seen.intersection(document.id for document in found):
                where = "" if isinstance(source, Document) else f"{source}: "
                raise ValueError(f"{where}a document has the same id as one in an earlier input")
        except (ValueError, OSError) as error:
            if on_error is None:
                raise
            on_error(error)
        else:
            seen.update(document.id for document in found)
            yield from found


def _files(sources: Iterable[Source]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, Document) or not (folder := Path(source)).is_dir():
            yield source
            continue
        shown = [p for p in sorted(folder.rglob("*")) if not any(n[0] == "." for n in p.relative_to(folder).parts)]
        files = [path for path in shown if not path.is_dir()]
        texts = [path for path in files if path.suffix.lower() in SUFFIXES]
        if not texts:
            raise ValueError(f"{folder}: no {' or '.join(SUFFIXES)} file in it")
        if len(texts) < len(files):
            logger.warning(
                "%s: passed over %d files that are not %s", folder, len(files) - len(texts), " or ".join(SUFFIXES)
            )
        yield from texts


def _read(path: str | Path, labelled: bool) -> list[Document]:
    if str(path) == "-":
        content = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path}: larger than {MAX_BYTES // 10**6} MB; split it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if "\0" in text or text.startswith(("%PDF-", "{\\rtf")):
        raise ValueError(f"{path}: not plain text; save it as UTF-8 text")
    if not (labelled or pubtator.is_pubtator(text)):
        return [Document("stdin" if str(path) == "-" else str(path), text)]
    if not (found := pubtator.parse(text, path)):
        raise ValueError(f"{path}: the file is empty")
    return found
