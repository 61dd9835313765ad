"""Training, running, saving and loading a model of any method."""

import json
import logging
from collections import Counter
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
from .languages import NAMES, other_language
from .printouts import read_printout
from .settings import Settings
from .tokens import Sentence, sentences, span_of

FORMAT_VERSION = 1
DESCRIPTION = "labs.json"
BUNDLED = Path(__file__).with_name("italian")
SENTENCES_AT_ONCE = 256
LANGUAGE_SHARE = 0.1  # of the training documents make a language one of the model's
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

    @property
    def languages(self) -> list[str]:
        """Those of its training text."""
        return self.description.get("languages", [self.description["language"]])

    def extract(self, text: str) -> tuple[Pair, ...]:
        """In the order of the results. The offsets are into `text`. Text in another language logs a warning."""
        if language := other_language(text, self.languages):
            _notice("the text", language, self)
        return self.pairs(text)

    def pairs(self, text: str) -> tuple[Pair, ...]:
        """As `extract`, without the warning. Rules read a printout's rows, and the system reads the prose."""
        printout = read_printout(text)
        pairs = {entry.pair for entry in printout.entries}
        stream = (sentence for start, end in printout.prose for sentence in sentences(text[start:end], start))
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
    corpus = read(data)
    labelled = [list(examples([document])) for document in corpus]
    exams = [exam for document in labelled for example in document for _, exam in example.links]
    if not exams:
        raise ValueError("the training data has no exam and result within one sentence")
    if method == "ranker" and (longer := sum(len(exam) > 1 for exam in exams)) > len(exams) / 10:
        message = "%d of %d exams have several words, and the ranker marks only the first; crf and bert mark them all"
        logger.warning(message, longer, len(exams))
    system = _system(method).fit(labelled, settings)
    description = {"format_version": FORMAT_VERSION, "method": method, "language": language, **system.describe()}
    others = Counter(other_language(document.text, [language]) for document in corpus)
    if more := sorted(other for other, count in others.items() if other and count >= LANGUAGE_SHARE * len(corpus)):
        description["languages"] = [language, *more]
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
    return _extracted(documents(inputs, on_error=on_error), ready)


def _extracted(found: Iterator[Document], model: Model) -> Iterator[Document]:
    """A notice gives a document's place and not its id, which can name a patient."""
    foreign: Counter[str] = Counter()
    for place, document in enumerate(found, 1):
        if language := other_language(document.text, model.languages):
            foreign[language] += 1
            if foreign[language] == 1:
                _notice(f"document {place}", language, model)
        yield replace(document, pairs=model.pairs(document.text))
    for language, count in foreign.items():
        if count > 1:
            logger.warning("%d documents in all seem to be in %s", count, NAMES[language])


def _notice(subject: str, language: str, model: Model) -> None:
    known = " and ".join(NAMES[code] for code in model.languages)
    message = "%s seems to be in %s, but the model's language is %s, so it may miss results; `labs train` makes another"
    logger.warning(message, subject, NAMES[language], known)


def _system(method: str) -> Any:
    module, name = _SYSTEMS[method]
    return getattr(import_module(f"{__package__}.{module}"), name)
