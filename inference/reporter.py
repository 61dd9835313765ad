"""One batch of studies to records. A study that fails costs no other."""

from collections.abc import Sequence
from typing import Any

import torch

from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics import load_metric

from .agreement import agreement
from .attribution import keeping_features, sights
from .consensus import consensus
from .locating import locate_report
from .reading import Loaded
from .sampling import draw_samples
from .settings import Record, Settings


class Reporter:
    """A loaded model that writes records."""

    def __init__(
        self, model: Any, processor: Any, settings: Settings | None = None, model_digest: str | None = None
    ) -> None:
        self.model, self.processor, self.settings = model, processor, settings or Settings()
        self.settings.check_findings(processor.finding_labels)
        self.name = str(model.name_or_path or type(model).__name__)
        self.model_digest = model_digest
        self.metric = load_metric(self.settings.consensus, device=model.device) if self.settings.consensus else None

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
            device=self.model.device,
        )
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
