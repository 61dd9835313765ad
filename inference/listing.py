"""The image files that a folder, a zip archive or a DICOMDIR holds. Only their headers are read."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cxrmate.image_reading_cxrmate import read_header
from cxrmate.imaging.archives import Member, is_zip, members_of, read_members
from cxrmate.imaging.checks import NotAnImageError
from cxrmate.imaging.dicom import DicomHeader, is_dicom, read_dicomdir
from cxrmate.imaging.sources import name_of, naming, opened

# A file of this name that is no readable image is an error, so that a failed download is not passed over.
IMAGE_SUFFIXES = (
    *(".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
    *(".gif", ".jp2", ".j2k", ".jxl", ".heic", ".avif", ".pgm", ".ppm", ".nii", ".nii.gz", ".mha", ".zip"),
)
CACHES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
MAX_UPLOADED_MEMBERS = 10_000  # a disc with its viewer has a few thousand files


@dataclass(frozen=True, slots=True)
class ImageFile:
    source: Any  # a path, or an upload or a member of one
    name: str  # relative to the input that it was found in
    study_uid: str = ""
    auxiliary: bool = False

    @property
    def path(self) -> str:
        return name_of(self.source)


def list_path(root: Path, skipped: Counter[str]) -> list[ImageFile]:
    """`skipped` counts the files that were passed over, by reason."""
    if root.is_dir():
        return _images_among(dict(_walk(root, "", skipped)), skipped)
    if (members := _archived(root, "", skipped)) is not None:
        return _images_among(members, skipped)
    if (listed := _listed_by(root)) is not None:
        return _images_among(_locate(root.parent, listed), skipped)
    return [_named(str(root), root.name)]


def list_upload(file: Any, skipped: Counter[str]) -> list[ImageFile]:
    """The same for an open file. A DICOMDIR gives nothing, since the files that it lists have to be sent too."""
    if _listed_by(file) is not None:
        skipped["a DICOMDIR without its images"] += 1
        return []
    if not _is_zip(file):
        return [_named(file, name_of(file))]
    with naming(file):
        members = read_members(file, name_of(file))
        if len(members) > MAX_UPLOADED_MEMBERS:
            raise ValueError(f"a zip archive of {len(members):,} files is over the limit of {MAX_UPLOADED_MEMBERS:,}")
    return _images_among(_visible(members, skipped), skipped)


def _named(source: Any, name: str) -> ImageFile:
    """A file that the user names is kept even if it is broken: its study then gets an error with the cause."""
    with suppress(ValueError):
        if header := read_header(source):
            return ImageFile(source, name, header.study_uid)
    return ImageFile(source, name)


def _images_among(sources: Mapping[str, Any], skipped: Counter[str]) -> list[ImageFile]:
    """Of files by their names, the images, and the broken files that seem meant as images."""
    discs, images = _discs(sources), []
    for name, source in sources.items():
        header: DicomHeader | None = None
        try:
            if (header := read_header(source)) is None and name.startswith(discs):
                skipped["a logo or preview on a DICOM disc"] += 1
                continue
        except NotAnImageError as error:
            meant = name.lower().endswith(IMAGE_SUFFIXES) and not error.is_dicom and not name.startswith(discs)
            unlisted = isinstance(source, str) and os.path.isdir(source)  # noqa: PTH112 (Path's raises on long names)
            if not meant and not unlisted:
                skipped["not an image"] += 1
                continue
        except ValueError:
            pass
        images.append(ImageFile(source, name, *((header.study_uid, header.auxiliary) if header else ())))
    return images


def _discs(sources: Mapping[str, Any]) -> tuple[str, ...]:
    """The folders that hold a DICOMDIR and images that it lists, as the starts of names."""
    present = set(map(_on_disc, sources))
    discs = []
    for name, source in sources.items():
        folder, slash, last = name.rpartition("/")
        if _on_disc(last) == "DICOMDIR":
            with suppress(ValueError):  # it is reported as the damaged file that it is
                if any(_on_disc(folder + slash + "/".join(parts)) in present for parts in _listed_by(source) or []):
                    discs.append(folder + slash)
    return tuple(discs)


def _on_disc(name: str) -> str:
    """As a DICOMDIR spells it. Systems show a disc's names in either case, and some with ISO 9660's version."""
    return name.upper().removesuffix(";1").removesuffix(".")


def _listed_by(source: Any) -> list[tuple[str, ...]] | None:
    """The images that a DICOMDIR lists. None for any other file."""
    try:
        read_header(source)
    except NotAnImageError as error:
        if error.is_dicom:
            with naming(source), opened(source) as content:
                return read_dicomdir(content.file)
    except ValueError:
        pass
    return None


def _locate(root: Path, listed: list[tuple[str, ...]]) -> dict[str, str]:
    """The paths of a DICOMDIR's images. One that is missing keeps its listed name, and so gets an error."""

    @cache
    def spellings(folder: Path) -> dict[str, str]:
        return {_on_disc(path.name): path.name for path in folder.iterdir()} if folder.is_dir() else {}

    paths = []
    for parts in listed:
        path = root
        for part in parts:
            path /= part if (path / part).exists() else spellings(path).get(_on_disc(part), part)
        paths.append(path)
    return {path.relative_to(root).as_posix(): str(path) for path in sorted(paths)}


def _walk(folder: Path, prefix: str, skipped: Counter[str], above: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    """The name and path of every file below `folder`, in order, through links and zip archives.

    A folder or an archive that cannot be listed stands for itself.
    """
    if (real := folder.resolve()) in above:
        return
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError:
        if not above:
            raise
        yield prefix.removesuffix("/"), str(folder)
        return
    for name in names:
        path, below = folder / name, f"{prefix}{name}/"
        if _is_hidden(name):
            skipped["hidden"] += sum(len(files) for *_, files in os.walk(path)) if path.is_dir() else 1
        elif path.is_dir():
            yield from _walk(path, below, skipped, (*above, real))
        # By its name too, since documents and programs are zip archives with pictures in them.
        elif name.lower().endswith(".zip") and (members := _archived(path, below, skipped)) is not None:
            yield from members.items()
        else:
            yield prefix + name, str(path)


def _archived(path: Path, prefix: str, skipped: Counter[str]) -> dict[str, str] | None:
    """The paths in a zip archive. None if it is none, or cannot be listed: reading it as an image gives the cause."""
    try:
        members = _visible(members_of(path), skipped) if _is_zip(path) else None
    except (OSError, ValueError):
        return None
    return None if members is None else {prefix + name: member.filename for name, member in members.items()}


def _visible(members: dict[str, Member], skipped: Counter[str]) -> dict[str, Member]:
    visible = {name: member for name, member in members.items() if not any(map(_is_hidden, name.split("/")))}
    if len(visible) < len(members):
        skipped["hidden"] += len(members) - len(visible)
    return visible


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in CACHES


def _is_zip(source: Any) -> bool:
    with opened(source) as content:
        return is_zip(content.start) and not is_dicom(content.start)
