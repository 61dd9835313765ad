"""The model card, with widget examples that the model itself wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData
from PIL import Image

TEMPLATES = Path(__file__).with_name("templates")
GENERATED_FROM_HERE = "<!-- cxrmate publish writes the rest -->"
DESCRIPTION = (
    "# {title}\n\nA model that writes the findings and impression of a radiology report from a study's chest X-rays."
)


def write_card(model: Any, processor: Any, folder: Path, name: str, examples: Sequence[Any], source: Path) -> None:
    """`name` is what users will load. The card in `source`, if it has one, gives the opening text."""
    widget = [_example(model, processor, image, folder, number) for number, image in enumerate(examples, 1)]
    config = model.config
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="image-text-to-text",
        license=config.weights_license or "unknown",
        tags=["cxrmate", "chest-x-ray", "radiology", "report-generation", "medical"],
        widget=widget,
    )
    description = DESCRIPTION.format(title=name.rpartition("/")[2])
    if (source / "README.md").is_file() and "cxrmate" in (
        (card := ModelCard.load(source / "README.md")).data.tags or []
    ):
        description = card.text.partition(GENERATED_FROM_HERE)[0].strip()
    text = (
        (TEMPLATES / "card.md")
        .read_text(encoding="utf-8")
        .format(
            description=description,
            name=name,
            image=widget[0]["src"],
            size=config.vision_config.image_size,
            max_images=processor.max_images,
            backbone=config.vision_config.backbone,
            layers=config.text_config.num_hidden_layers,
            parameters=model.num_parameters(),
            positions=config.image_positions,
            notice=config.weights_notice or "",
        )
    )
    (folder / "README.md").write_text(f"---\n{data.to_yaml()}\n---\n\n{text.rstrip()}\n", encoding="utf-8")


def _example(model: Any, processor: Any, image: Any, folder: Path, number: int) -> dict[str, Any]:
    """The image goes up as bare pixels under a neutral name: headers and file names can identify a patient."""
    fitted, path = processor.image_processor.fit(image), folder / "examples" / f"example-{number}.png"
    path.parent.mkdir(exist_ok=True)
    Image.frombytes(fitted.mode, fitted.size, fitted.tobytes()).save(path)
    [report] = processor.decode_reports(model.generate(**processor(images=[[path]])))
    text = f"FINDINGS: {report['findings']}\n\nIMPRESSION: {report['impression']}"
    return {
        "example_title": f"Example {number}",
        "src": path.relative_to(folder).as_posix(),
        "output": {"text": text + "\n\n(cut at the length limit)" * report["truncated"]},
    }
