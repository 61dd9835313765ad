"""The examples on a model's card, with reports that the model itself wrote."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from cxrmate.data.footers import without_footer
from cxrmate.decoding.sections import SECTIONS
from cxrmate.imaging.studies import read_checked


@dataclass(frozen=True)
class Example:
    image: str  # its path in the repository
    text: str
    had_footer: bool  # the model wrote a signature or an identifier, which `text` lacks


def write_example(model: Any, processor: Any, image: Any, folder: Path, number: int, any_image: bool) -> Example:
    """The image goes up as bare pixels under a neutral name: headers and file names can identify a patient."""
    [fitted] = read_checked([image], processor.image_processor, any_image).images
    path = folder / "examples" / f"example-{number}.png"
    path.parent.mkdir(exist_ok=True)
    Image.frombytes(fitted.mode, fitted.size, fitted.tobytes()).save(path)
    [report] = processor.decode_reports(model.generate(**processor(images=[[path]])))
    shown = {section: without_footer(report[section]) for section in SECTIONS}
    parts = [f"{section.upper()}: {text}" for section, text in shown.items()]
    if report["truncated"]:
        parts.append("(cut at the length limit)")
    had_footer = any(report[section] != text for section, text in shown.items())
    return Example(path.relative_to(folder).as_posix(), "\n\n".join(parts), had_footer)
