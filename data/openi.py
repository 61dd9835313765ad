"""Open-i (Indiana University), in Kaggle's form or the NLM's. Neither has splits, patients or dates."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from cxrmate.decoding.sections import SECTIONS
from cxrmate.files.tables import read_rows

from .entries import Entry, find_file, first_existing, inside
from .sections import own_text
from .study import Study


def read_openi(source: Path, images: Path | None = None) -> Iterator[Entry]:
    """`images` is the folder of the images, if they are not below `source`."""
    if (source / "indiana_reports.csv").is_file():
        return _kaggle(source, images or source / "images")
    reports = [path for path in source.rglob("*.xml") if not path.name.startswith(".")]
    if not reports:
        raise ValueError(f"{source}: it has neither indiana_reports.csv nor the NLM's XML files")
    return _nlm(sorted(reports, key=lambda path: (len(path.name), path)), images or source)


def _study(uid: str, images: Sequence[Path], texts: Mapping[str, str]) -> Study:
    findings, impression, indication = (own_text(texts.get(name, "")) for name in (*SECTIONS, "indication"))
    says_nothing = indication.lower().rstrip(". ") in ("", "none", "xxxx")  # XXXX is a redacted word
    return Study(uid, tuple(images), findings, impression, indication=None if says_nothing else indication)


def _kaggle(source: Path, images: Path) -> Iterator[Entry]:
    views: dict[str, list[Path]] = {}
    for _, row in read_rows(find_file(source, "indiana_projections.csv"), ["uid", "filename"]):
        name = inside(row["filename"])
        views.setdefault(row["uid"].strip(), []).append(
            first_existing([images / name, images / "images_normalized" / name])
        )
    for _, row in read_rows(source / "indiana_reports.csv", ["uid", *SECTIONS]):
        uid = row["uid"].strip()
        yield Entry(_study(uid, views.pop(uid, []), row))
    for uid in views:
        yield Entry(Study(uid), "its report is missing")


def _nlm(reports: list[Path], images: Path) -> Iterator[Entry]:
    found = {path.stem: path for path in sorted(images.rglob("*.png"))}
    if not found:
        raise ValueError(f"{images}: it has no PNG files; give their folder with --images")
    for path in reports:
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError:
            yield Entry(Study(path.stem), "its XML file is damaged")
            continue
        texts = {text.get("Label", "").lower(): "".join(text.itertext()) for text in root.iter("AbstractText")}
        names = [image.get("id", "") for image in root.iter("parentImage")]
        uid = next((element.get("id") for element in root.iter("IUXRId")), None) or path.stem
        paths = [found.get(name) or images / inside(f"{name}.png") for name in names]
        yield Entry(_study(uid, paths, texts))
