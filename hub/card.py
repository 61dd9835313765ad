"""The model card: what the model is, what it learned from, and on what terms."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from .locating import DEFAULT_MODEL, locate, read_json
from .widget import Example

TEMPLATES = Path(__file__).with_name("templates")
GENERATED_FROM_HERE = "<!-- cxrmate publish writes the rest -->"
DESCRIPTION = "A model that writes the findings and impression of a radiology report from a study's chest X-rays."
LICENSE_FILE = "LICENSE"
LICENSE_NAME = "weights-terms"  # the Hub wants a name for the licence `other`
INHERITED = "This notice stays with the weights through further training, so it may not name all of their data:"
CONTEXT_WORDS = {"indication": "the indication", "prior": "the patient's earlier study"}


def write_card(
    model: Any, processor: Any, folder: Path, *, title: str, name: str, examples: Sequence[Example], source: Path
) -> None:
    """`name` is what users will load. The card in `source`, if it is this very model's, gives the opening text."""
    config = model.config
    runs = training_runs(config)
    own_text = _own_text(source, runs)
    notice = config.weights_notice or ""
    _write_licence(config, folder, source)
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="image-text-to-text",
        **licence_fields(config.weights_license),
        tags=["cxrmate", "chest-x-ray", "radiology", "report-generation", "medical"],
        widget=[
            {"example_title": f"Example {number}", "src": example.image, "output": {"text": example.text}}
            for number, example in enumerate(examples, 1)
        ],
    )
    template = (TEMPLATES / "card.md").read_text(encoding="utf-8")
    text = template.format(
        description=own_text or f"# {title}\n\n{DESCRIPTION}",
        training=_training_section(runs),
        name=name,
        image=examples[0].image,
        sight=_sight(config),
        max_images=processor.max_images,
        architecture=_architecture(model),
        notice=f"{INHERITED}\n\n> {' '.join(notice.split())}" if notice and not own_text else notice,
    )
    (folder / "README.md").write_text(f"---\n{data.to_yaml()}\n---\n\n{text.rstrip()}\n", encoding="utf-8")


def training_runs(config: Any) -> list[str]:
    """The data of each training run, oldest first."""
    return [" ".join(run.split()) for run in config.training_data]


def licence_fields(licence: str | None) -> dict[str, Any]:
    if licence == "other":
        return {"license": licence, "license_name": LICENSE_NAME, "license_link": LICENSE_FILE}
    return {"license": licence or "unknown"}


def _write_licence(config: Any, folder: Path, source: Path) -> None:
    """The Hub knows the text of every licence but `other`."""
    if config.weights_license != "other":
        return
    if (source / LICENSE_FILE).is_file():
        shutil.copyfile(source / LICENSE_FILE, folder / LICENSE_FILE)
    elif config.weights_notice:
        terms = f"The weights\n\n{config.weights_notice.strip()}\n\nThe code\n\nThe .py files are under Apache-2.0.\n"
        (folder / LICENSE_FILE).write_text(terms, encoding="utf-8")
    else:
        raise ValueError(f"the licence `other` needs its terms: put them in {source / LICENSE_FILE}")


def _training_section(runs: Sequence[str]) -> str:
    if not runs:
        return ""
    listed = "".join(f"{number}. {run}\n" for number, run in enumerate(runs, 1))
    return f"## Training data\n\nThe runs that this model records, oldest first:\n\n{listed}\n"


def _own_text(source: Path, runs: Sequence[str]) -> str | None:
    """What someone wrote in the model's card. None if the card was written before the model was trained further."""
    if not (source / "README.md").is_file():
        return None
    card, bundled = ModelCard.load(source / "README.md"), locate(DEFAULT_MODEL)
    written, marker, generated = card.text.partition(GENERATED_FROM_HERE)
    if "cxrmate" not in (card.data.tags or []) or written.strip().partition("\n\n")[2] == DESCRIPTION:
        return None
    if marker:
        is_current = _training_section(runs) in generated
    elif card.text == ModelCard.load(bundled / "README.md").text:
        is_current = len(runs) == len(read_json(bundled / "config.json").get("training_data", ()))
    else:
        is_current = True
    return written.strip() if is_current else None


def _sight(config: Any) -> str:
    size = config.vision_config.image_size
    if config.vision_config.whole_image:
        images = f"whole, reduced to {size} pixels a side"
    else:
        images = f"reduced to {size} pixels a side and cropped to the centre"
    if context := [CONTEXT_WORDS[name] for name in config.context]:
        return (
            f"It sees the images, {images}. It also reads {' and '.join(context)}, where given. Anything else that it"
            " says about history or earlier studies is invented."
        )
    return f"It sees only the images, {images}. Anything it says about history or earlier studies is invented."


def _architecture(model: Any) -> str:
    config = model.config
    encoder = config.vision_config.backbone_kwargs.get("model_type", config.vision_config.backbone)
    text = (
        f"A `{encoder}` image encoder prompts a {config.text_config.num_hidden_layers}-layer"
        f" `{config.text_config.model_type}` decoder: {model.num_parameters():,} parameters, with"
        f" `{config.image_positions}` image positions."
    )
    if labels := config.finding_labels:
        text += (
            f" A head on the encoder gives the probability of {len(labels)} findings, and those that it takes to be"
            f" present go into the prompt: {', '.join(labels)}."
        )
    return text
