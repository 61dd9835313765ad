"""What to train."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

METHODS = "ranker", "crf", "bert"
LANGUAGES = "it", "es", "eu"
DEFAULT_ENCODER = "FacebookAI/xlm-roberta-base"


@dataclass(frozen=True)
class Settings:
    """An option that the method would ignore is an error.

    Args:
        light: the ranker without an encoder.
        encoder: a Hub id or a folder, for the ranker and `bert`.
        epochs: of the ranker's fine-tuning, or of `bert`'s linear head.
        adaptation_text: files or folders of unlabelled text that `bert` adapts to, beside the training text.
        adaptation_epochs: 0 skips that adaptation.
        spacy: a spaCy model's name or folder, which gives `crf` lemmas and parts of speech.
        simplemma: gives `crf` lemmas from simplemma.
        nomenclature: Lombardy's table of procedures, for `crf`.
        umls: a folder with MRCONSO.RRF and MRSTY.RRF, for `crf`.
        dtype: of training's products. The default is bfloat16 where the device is faster in it.
    """

    method: str = "ranker"
    language: str = "it"
    light: bool = False
    encoder: str | Path | None = None
    epochs: int | None = None
    adaptation_text: Sequence[str | Path] | None = None
    adaptation_epochs: int | None = None
    spacy: str | Path | None = None
    simplemma: bool = False
    nomenclature: str | Path | None = None
    umls: str | Path | None = None
    seed: int = 0
    device: str | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        for name, known in (("method", METHODS), ("language", LANGUAGES)):
            if getattr(self, name) not in known:
                raise ValueError(f"the {name} must be one of {', '.join(known)}, not {getattr(self, name)!r}")
        if (self.epochs is not None and self.epochs < 1) or (self.adaptation_epochs or 0) < 0:
            raise ValueError("epochs must be positive, and adaptation_epochs not negative")
        form = "the light ranker" if self.light and self.method == "ranker" else self.method
        for name, forms in _USED_BY.items():
            if form not in forms and getattr(self, name) is not getattr(Settings, name):
                raise ValueError(f"{form} does not use the option {name}; it is for {' and '.join(forms)}")


_USED_BY = {
    "light": ["the light ranker"],
    **dict.fromkeys(("encoder", "epochs"), ("ranker", "bert")),
    **dict.fromkeys(("adaptation_text", "adaptation_epochs"), ("bert",)),
    **dict.fromkeys(("spacy", "simplemma", "nomenclature", "umls"), ("crf",)),
}
