"""One batch of studies to records. A study that fails costs no other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from PIL import Image

from cxrmate.decoding.sections import SECTIONS
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.picture_check import read_checked
from cxrmate.imaging.sources import name_of
from cxrmate.metrics import load_metric

from .agreement import agreement
from .attribution import keeping_features, sights
from .consensus import consensus
from .grouping import Job
from .locating import locate_report
from .sampling import draw_samples
from .settings import Record, Settings, images_digest

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 32


@dataclass(frozen=True)
class Loaded:
    """A study with its images as the model sees them, or with the reason why it has none."""

    job: Job
    images: Sequence[Image.Image] = ()
    notes: Record = field(default_factory=dict)  # what the picture check says
    error: str | None = None
    digest: str | None = None


class Reporter:
    """A loaded model that writes records. Many threads may call `read` and `read_job` at once."""

    def __init__(
        self, model: Any, processor: Any, settings: Settings | None = None, model_digest: str | None = None
    ) -> None:
        self.model, self.processor, self.settings = model, processor, settings or Settings()
        self.name = str(model.name_or_path or type(model).__name__)
        self.model_digest = model_digest
        self.metric = load_metric(self.settings.consensus, device=model.device) if self.settings.consensus else None

    def read(self, job: Job, sources: Sequence[Any], any_image: bool = False) -> Loaded:
        """The study with its images from paths, open files or bytes. ValueError names the file and the cause."""
        if not sources:
            raise ValueError("the study has no image")
        if len(sources) > (limit := self.processor.max_images):
            raise ValueError(
                f"{name_of(sources[0])}: a study of {len(sources)} images is over this model's limit of {limit} images"
            )
        require_one_patient(sources)
        study = read_checked(sources, self.processor.image_processor, any_image or self.settings.any_image)
        return Loaded(job, study.images, study.notes)

    def read_job(self, job: Job) -> Loaded:
        try:
            return replace(self.read(job, job.images), digest=images_digest(job.images))
        except ValueError as error:
            return Loaded(job, error=str(error))

    def write(self, studies: Sequence[Sequence[Image.Image]]) -> list[Record]:
        """`findings`, `impression` and `truncated` for each study, or `error`. A batch that fails is halved."""
        if not studies:
            return []
        try:
            return self._generate(studies)
        except (ValueError, torch.OutOfMemoryError) as error:
            cause = str(error).partition("\n")[0]
        if len(studies) == 1:
            return [{"error": cause}]
        half = len(studies) // 2
        return self.write(studies[:half]) + self.write(studies[half:])

    def records(self, batch: Sequence[Loaded]) -> list[Record]:
        reports = iter(self.write([study.images for study in batch if study.error is None]))
        stamp = {"model": self.name, **self.settings.stamp(self.model_digest, self.model.dtype)}
        return [
            {
                "study_id": study.job.study_id,
                "images": list(study.job.images),
                **(next(reports) if study.error is None else {"error": study.error}),
                **study.notes,
                **stamp,
                "images_digest": study.digest,
            }
            for study in batch
        ]

    def _generate(self, studies: Sequence[Sequence[Image.Image]]) -> list[Record]:
        sections = self.settings.sections
        inputs = self.processor(images=[list(study) for study in studies], sections=sections, return_tensors="pt")
        inputs = inputs.to(self.model.device)
        with torch.no_grad(), keeping_features(self.model) as features:
            seen = self.model.see(inputs["input_ids"], inputs.pop("pixel_values"))
        inputs["image_embeds"] = seen.embeds
        samples = draw_samples(self.model, self.processor, inputs, self.settings) if self.settings.sampled else []
        if self.metric:
            reports = [consensus(drawn, self.metric) for drawn in samples]
        else:
            reports = self.processor.decode_reports(self.model.generate(**inputs, **self.settings.generate_arguments()))
        if self.settings.agreement:
            reports = [report | agreement(report, drawn) for report, drawn in zip(reports, samples, strict=True)]
        if self.settings.locate:
            encoded = sights(self.model, inputs["input_ids"], seen, features)
            for report, sight, images in zip(reports, encoded, studies, strict=True):
                report["locations"] = locate_report(self.model, self.processor, sight, images, report, only_stated=True)
        unasked = {name: None for name in SECTIONS if sections not in ("both", name)}
        return [report | unasked for report in reports]


def default_batch_size(device: torch.device) -> int:
    return CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE
