"""From one request's files to a study. They are read from the parser's nameless temporary files, and never stored."""

import base64
import io
from collections.abc import Sequence

from fastapi import UploadFile
from PIL import Image

from cxrmate.image_reading_cxrmate import read_header
from cxrmate.inference.grouping import Job
from cxrmate.inference.reporter import Loaded, Reporter


class _NamedBytes(io.BytesIO):
    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content)
        self.filename = filename


def read_uploads(reporter: Reporter, uploads: Sequence[UploadFile], study_id: str | None) -> Loaded:
    """The study that `cxrmate generate --one-study` makes of these files. ValueError names the file and the cause."""
    names: dict[bytes, str] = {}
    for number, upload in enumerate(uploads, 1):
        names.setdefault(upload.file.read(), upload.filename or f"image {number}")
    files = [_NamedBytes(content, name) for content, name in names.items()]
    images = reporter.read(files)
    uid, *others = {header.study_uid if header else "" for header in map(read_header, files)}
    study_id = study_id or (uid if uid and not others else files[0].filename)
    return Loaded(Job(study_id, tuple(names.values())), images)


def data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
