"""From one request's files to a study. They are read from the parser's nameless temporary files, and never stored."""

import base64
import io
from dataclasses import replace

from PIL import Image

from cxrmate.inference.grouping import uploaded_study
from cxrmate.inference.reporter import Loaded, Reporter

from .schema import Study


class _NamedBytes(io.BytesIO):
    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content)
        self.filename = filename


def read_uploads(reporter: Reporter, study: Study) -> Loaded:
    """ValueError names the file and the cause."""
    uploads = enumerate(study.images, 1)
    files = [_NamedBytes(upload.file.read(), upload.filename or f"image {number}") for number, upload in uploads]
    found, sources = uploaded_study(files, study.one_study)
    return reporter.read(replace(found, study_id=study.study_id or found.study_id), sources, study.any_image)


def data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
