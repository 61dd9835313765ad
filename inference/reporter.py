"""One batch of studies to records. A study that fails costs no other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from PIL import Image

from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.picture_check import read_checked, read_checked_prior
from cxrmate.imaging.sources import name_of
from cxrmate.metrics import load_metric

from .agreement import agreement
from .attribution import keeping_features, sights
from .consensus import consensus
from .context import context_digest
from .locating import locate_report
from .sampling import draw_samples
from .settings import Present, Record, Settings, images_digest

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 32


@dataclass(frozen=True)
class Loaded:
    """A study with its images as the model sees them, or with the reason why it has none."""

    study: Study[str]
    settings: Settings  # the reporter's, with any findings or sensitivity of this study's own
    images: Sequence[Image.Image] = ()
    prior_images: Sequence[Image.Image] = ()
    prior_report: str | None = None
    notes: Record = field(default_factory=dict)  # for its record: its views, warnings and prior
    error: str | None = None
    digest: str | None = None


class Reporter:
    """A loaded model that writes records. Many threads may call `read` and `read_listed` at once."""

    def __init__(
        self, model: Any, processor: Any, settings: Settings | None = None, model_digest: str | None = None
    ) -> None:
        self.model, self.processor, self.settings = model, processor, settings or Settings()
        self.settings.check_findings(processor.finding_labels)
        self.name = str(model.name_or_path or type(model).__name__)
        self.model_digest = model_digest
        self.metric = load_metric(self.settings.consensus, device=model.device) if self.settings.consensus else None

    def read(
        self,
        study: Study[str],
        sources: Sequence[Any],
        any_image: bool = False,
        *,
        prior: Study[str] | None = None,
        prior_sources: Sequence[Any] = (),
        present: Present | None = None,
        sensitivity: float | None = None,
    ) -> Loaded:
        """The study with its images from paths, open files or bytes. ValueError names the file and the cause.

        The context is the study's `indication`, and the report of `prior` with its images from `prior_sources`. What
        the model does not read, or must cut, becomes a warning. `present` and `sensitivity` replace the settings' two.
        """
        processor, settings = self.processor, self.settings
        if present is not None or sensitivity is not None:
            settings = replace(settings, present=present, sensitivity=sensitivity)
            settings.check_findings(processor.finding_labels)
        if not sources:
            raise ValueError("the study has no image")
        if len(sources) > (limit := processor.max_images):
            raise ValueError(
                f"{name_of(sources[0])}: a study of {len(sources)} images is over this model's limit of {limit} images"
            )
        prompt = processor.prompt_start(len(sources), study.indication, len(prior_sources), prior and prior.report)
        prior_sources = prior_sources[: prompt.prior_images]
        require_one_patient([*sources, *prior_sources])
        any_image = any_image or settings.any_image
        current = read_checked(sources, processor.image_processor, any_image)
        earlier = read_checked_prior(prior_sources, processor.image_processor, any_image)
        notes: Record = {**current.notes}
        notes["warnings"] = [*current.notes["warnings"], *earlier.notes["warnings"], *prompt.notices]
        if "indication" not in processor.context:
            study = replace(study, indication=None)
        if prior is None or "prior" not in processor.context:
            return Loaded(study, settings, current.images, notes=notes)
        return Loaded(study, settings, current.images, earlier.images, prior.report, notes | {"prior": prior.study_id})

    def read_listed(self, study: Study[str], prior: Study[str] | None) -> Loaded:
        """As `read`, from their own paths, and with the digests that let a file be resumed. It raises nothing."""
        try:
            loaded = self.read(study, study.images, prior=prior, prior_sources=prior.images if prior else ())
        except ValueError as error:
            return Loaded(study, self.settings, error=str(error))
        digests = {"context_digest": digest} if (digest := context_digest(study, prior)) else {}
        return replace(loaded, notes=loaded.notes | digests, digest=images_digest(study.images))

    def write(self, batch: Sequence[Loaded]) -> list[Record]:
        """What the model says of each study, or `error`. A batch that fails is halved."""
        if not batch:
            return []
        try:
            return self._generate(batch)
        except (ValueError, torch.OutOfMemoryError) as error:
            cause = str(error).partition("\n")[0]
        if len(batch) == 1:
            return [{"error": cause}]
        half = len(batch) // 2
        return self.write(batch[:half]) + self.write(batch[half:])

    def records(self, batch: Sequence[Loaded]) -> list[Record]:
        reports = iter(self.write([loaded for loaded in batch if loaded.error is None]))
        return [
            {
                "study_id": loaded.study.study_id,
                "images": list(loaded.study.images),
                **(next(reports) if loaded.error is None else {"error": loaded.error}),
                **loaded.notes,
                "model": self.name,
                **loaded.settings.stamp(self.model_digest, self.model.dtype),
                "images_digest": loaded.digest,
            }
            for loaded in batch
        ]

    def _generate(self, batch: Sequence[Loaded]) -> list[Record]:
        sections, labels = self.settings.sections, self.processor.finding_labels
        inputs = self.processor(
            images=[list(loaded.images) for loaded in batch],
            sections=sections,
            present=[loaded.settings.present for loaded in batch] if labels else None,
            indication=[loaded.study.indication for loaded in batch],
            prior_images=[list(loaded.prior_images) for loaded in batch],
            prior_report=[loaded.prior_report for loaded in batch],
        ).to(self.model.device)
        sensitivities = [loaded.settings.sensitivity for loaded in batch] if labels else None
        with torch.no_grad(), keeping_features(self.model) as features:
            pixels, states = inputs.pop("pixel_values"), inputs.pop("finding_states", None)
            seen = self.model.see(inputs["input_ids"], pixels, states, sensitivities)
        inputs["image_embeds"] = seen.embeds
        samples = draw_samples(self.model, self.processor, inputs, self.settings) if self.settings.sampled else []
        if self.metric:
            reports = [consensus(drawn, self.metric) for drawn in samples]
        else:
            reports = self.processor.decode_reports(self.model.generate(**inputs, **self.settings.generate_arguments()))
        if labels:
            findings = map(self.processor.decode_findings, seen.probabilities, seen.prompted)
            reports = [report | found for report, found in zip(reports, findings, strict=True)]
        if self.settings.agreement:
            reports = [report | agreement(report, drawn) for report, drawn in zip(reports, samples, strict=True)]
        if self.settings.locate:
            encoded = sights(self.model, inputs["input_ids"], seen, features)
            for report, sight, loaded in zip(reports, encoded, batch, strict=True):
                report["locations"] = locate_report(
                    self.model, self.processor, sight, loaded.images, report, only_stated=True
                )
        unasked = {name: None for name in SECTIONS if sections not in ("both", name)}
        return [report | unasked for report in reports]


def default_batch_size(device: torch.device) -> int:
    return CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE
