"""Training, running, saving and loading a model of any method."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from cxrmate.files.folders import new_folder

from .documents import Document, Pair
from .examples import Link, examples
from .inputs import Sources, documents, read
from .settings import Settings
from .tokens import Sentence, sentences, span_of

FORMAT_VERSION = 1
DESCRIPTION = "labs.json"
BUNDLED = Path(__file__).with_name("italian")
SENTENCES_AT_ONCE = 256
# Imported on first use, since only some need torch.
_SYSTEMS = {"ranker": ("ranker", "Ranker"), "crf": ("paper_crf", "PaperCRF"), "bert": ("paper_bert", "PaperBERT")}
logger = logging.getLogger(__name__)


class System(Protocol):
    def links(self, sentences: Sequence[Sentence]) -> list[list[Link]]: ...

    def describe(self) -> dict[str, Any]: ...

    def save(self, folder: Path) -> None: ...


@dataclass
class Model:
    system: System = field(repr=False)
    description: dict[str, Any]  # the method, the language, and the encoder or resources that were used

    def extract(self, text: str) -> tuple[Pair, ...]:
        """In the order of the results. The offsets are into `text`."""
        pairs: set[Pair] = set()
        stream = sentences(text)
        while batch := list(islice(stream, SENTENCES_AT_ONCE)):
            for sentence, links in zip(batch, self.system.links(batch), strict=True):
                pairs.update(Pair(span_of(sentence, result), span_of(sentence, exam)) for result, exam in links)
        return tuple(sorted(pairs))

    def save(self, folder: str | Path) -> None:
        """To a new or empty folder, which appears whole or not at all."""
        with new_folder(Path(folder)) as draft:
            self.system.save(draft)
            (draft / DESCRIPTION).write_text(json.dumps(self.description, indent=2) + "\n")


def train(data: Sources, method: str = "ranker", language: str = "it", **options: Any) -> Model:
    """`data` is PubTator files, or documents. `options` are the fields of `Settings`."""
    settings = Settings(method, language, **options)
    labelled = [list(examples([document])) for document in read(data)]
    exams = [exam for document in labelled for example in document for _, exam in example.links]
    if not exams:
        raise ValueError("the training data has no exam and result within one sentence")
    if method == "ranker" and (longer := sum(len(exam) > 1 for exam in exams)) > len(exams) / 10:
        message = "%d of %d exams have several words, and the ranker marks only the first; crf and bert mark them all"
        logger.warning(message, longer, len(exams))
    system = _system(method).fit(labelled, settings)
    description = {"format_version": FORMAT_VERSION, "method": method, "language": language, **system.describe()}
    return Model(system, description | {"seed": settings.seed, "documents": len(labelled), "pairs": len(exams)})


def load(
    folder: str | Path | None = None, device: str | None = None, dtype: str | None = None, spacy: str | None = None
) -> Model:
    """The default is the bundled Italian model. `spacy` says where a CRF's spaCy model is, if it has moved."""
    folder = Path(folder or BUNDLED)
    if not (folder / DESCRIPTION).is_file():
        raise ValueError(f"{folder}: not a folder made by `cxrmate labs train`; it has no {DESCRIPTION}")
    try:
        stored = json.loads((folder / DESCRIPTION).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise ValueError(f"it has format {stored['format_version']}, which needs a newer release of cxrmate")
        light = stored["method"] == "ranker" and not stored["encoder"]
        settings = Settings(stored["method"], stored["language"], light, device=device, dtype=dtype, spacy=spacy)
        return Model(_system(settings.method).load(folder, settings), stored)
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(f"{folder}: cannot load the model: {error!s}") from error


def extract(
    inputs: Sources, model: Model | str | Path | None = None, on_error: Callable[[Exception], None] | None = None
) -> Iterator[Document]:
    """Each document of the files and folders, with the pairs that the model finds in place of any that it had."""
    ready = model if isinstance(model, Model) else load(model)
    return (replace(d, pairs=ready.extract(d.text)) for d in documents(inputs, on_error=on_error))


def _system(method: str) -> Any:
    module, name = _SYSTEMS[method]
    return getattr(import_module(f"{__package__}.{module}"), name)
