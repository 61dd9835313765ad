"""What the paper's CRF looks up: lemmas, parts of speech, Lombardy's nomenclature and UMLS semantic types."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cxrmate.files.extras import require
from cxrmate.files.tables import read_rows

from .settings import Settings
from .tokens import Sentence, sentences, spelling

LABORATORY_BRANCHES = {
    "ANATOMIA ISTOLOGIA PATOLOGICA-GENETICA",
    "CHIMICA CLINICA",
    "IMMUNOEMATOLOGIA-TRASFUSIONALE",
    "LABORATORIO IN GENERE",
    "MICROBIOLOGIA-VIROLOGIA",
}
MOST_USES = 5  # a word that the nomenclature uses more often names no exam
UMLS_LANGUAGES = {"it": "ITA", "es": "SPA", "eu": "BAQ"}
EXAM_TYPES = {"T034", "T059", "T116"}  # test results, laboratory procedures, proteins
TYPES_KEPT = 50


@dataclass
class Resources:
    language: str
    spacy: str | None
    simplemma: bool
    nomenclature: set[str]
    umls: dict[str, list[str]]  # a word's semantic types

    @classmethod
    def gather(cls, settings: Settings, training: Sequence[Sentence]) -> Self:
        spacy = settings.spacy and str(
            Path(settings.spacy).resolve() if Path(settings.spacy).exists() else settings.spacy
        )
        nomenclature = read_nomenclature(settings.nomenclature) if settings.nomenclature else set()
        umls = read_umls(Path(settings.umls), settings.language) if settings.umls else {}
        uses = Counter(kind for sentence in training for token in sentence for kind in umls.get(token.word.lower(), ()))
        kept = EXAM_TYPES | {kind for kind, _ in uses.most_common(TYPES_KEPT)}
        umls = {word: kinds for word, every in umls.items() if (kinds := [kind for kind in every if kind in kept])}
        return cls(settings.language, spacy or None, settings.simplemma, nomenclature, umls)

    def used(self) -> list[str]:
        return [name for name in ("spacy", "simplemma", "nomenclature", "umls") if getattr(self, name)]

    def features(self, batch: Sequence[Sentence]) -> list[list[list[str]]]:
        """For each token of each sentence."""
        found = [[self._looked_up(token.word) for token in sentence] for sentence in batch]
        if self.spacy:
            nlp = self._pipeline
            from spacy.tokens import Doc

            words = (Doc(nlp.vocab, [t.word for t in s], [*(t.spaced for t in s[1:]), False]) for s in batch)
            for rows, analysed in zip(found, nlp.pipe(words), strict=True):
                for row, token in zip(rows, analysed, strict=True):
                    row += [f"pos={token.pos_}"] + [f"lemma={token.lemma_.lower()}"] * (not self.simplemma)
        return found

    def _looked_up(self, word: str) -> list[str]:
        kinds = self.umls.get(word.lower(), [])
        found = [f"umls={kind}" for kind in kinds] + ["umls-exam"] * bool(EXAM_TYPES.intersection(kinds))
        if self.simplemma:
            found.append(f"lemma={self._lemmatise(word, self.language).lower()}")
        return found + ["nomenclature"] * (word.lower() in self.nomenclature)

    @cached_property
    def _lemmatise(self) -> Any:
        require("labs", "simplemma")
        from simplemma import lemmatize

        return lemmatize

    @cached_property
    def _pipeline(self) -> Any:
        require("labs", "spacy")
        import spacy

        try:
            return spacy.load(str(self.spacy), exclude=["parser", "ner"])
        except OSError:
            raise ValueError(f"{self.spacy}: no such spaCy model; name its package or folder with --spacy") from None

    def save(self, path: Path) -> None:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        path.write_text(json.dumps(stored | {"nomenclature": sorted(self.nomenclature)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_bytes())
        return cls(**stored | {"nomenclature": set(stored["nomenclature"])})


def read_nomenclature(path: str | Path) -> set[str]:
    uses = Counter(
        token.word.lower()
        for _, row in read_rows(path, ["prestaz_amb_desc", "branca_reg_desc"])
        if " ".join(str(row["branca_reg_desc"]).upper().split()) in LABORATORY_BRANCHES
        for sentence in sentences(str(row["prestaz_amb_desc"]))
        for token in sentence
    )
    if not uses:
        raise ValueError(f"{path}: no row's BRANCA_REG_DESC is a laboratory branch, such as CHIMICA CLINICA")
    return {word for word, count in uses.items() if count <= MOST_USES and any(map(str.isalpha, word))}


def read_umls(folder: Path, language: str) -> dict[str, list[str]]:
    """The types of each one-word string in the language, or in English, which shares most abbreviations."""
    words: dict[str, set[str]] = defaultdict(set)
    for cells in _rrf(folder / "MRCONSO.RRF", 15):
        if cells[1] in (UMLS_LANGUAGES[language], "ENG") and " " not in cells[14]:
            words[cells[0]].add(spelling(cells[14]).lower())
    types: dict[str, set[str]] = defaultdict(set)
    for concept, kind, *_ in _rrf(folder / "MRSTY.RRF", 2):
        for word in words.get(concept, ()):
            types[word].add(kind)
    if not types:
        raise ValueError(f"{folder}: no word in {UMLS_LANGUAGES[language]} or ENG has a semantic type")
    return {word: sorted(kinds) for word, kinds in types.items()}


def _rrf(path: Path, fields: int) -> Iterator[list[str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if len(cells := line.strip().split("|", fields)) >= fields:
                    yield cells
                elif line.strip():
                    raise ValueError(f"{path}: line {number}: fewer than {fields} fields between | signs")
    except UnicodeError:
        raise ValueError(f"{path}: not UTF-8 text") from None
