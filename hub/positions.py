"""Which image position scheme a model was trained with. Its tensors do not say, so its behaviour must."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from cxrmate.configuration_cxrmate import IMAGE_POSITIONS
from cxrmate.data.study import Study

from .example import example_radiograph

# Plain report language. Normal and abnormal are mixed, so that a scheme gains nothing by hiding the image.
REPORTS = [
    (
        "The heart is normal in size. The lungs are clear. There is no pleural effusion or pneumothorax.",
        "No acute process.",
    ),
    ("The cardiac silhouette is enlarged. There is mild pulmonary vascular congestion.", "Cardiomegaly."),
    ("There is a patchy opacity in the right lower lobe. The left lung is clear.", "Right lower lobe pneumonia."),
    ("Lung volumes are low. Bibasilar atelectasis is present. No pneumothorax is seen.", "Low lung volumes."),
    (
        "Mediastinal contours are within normal limits. No focal consolidation. No acute bony abnormality.",
        "Normal chest.",
    ),
    ("There are small bilateral pleural effusions. The heart is mildly enlarged.", "Small pleural effusions."),
    ("The lungs are hyperinflated. There is scarring at the left lung base. Heart size is normal.", "Emphysema."),
    (
        "There is a calcified granuloma in the left upper lobe. The aorta is tortuous.",
        "No acute cardiopulmonary disease.",
    ),
    ("Median sternotomy wires are intact. The pulmonary vasculature is normal. No effusion.", "Postoperative changes."),
    (
        "There are degenerative changes of the thoracic spine. The lungs are free of airspace disease.",
        "No active disease.",
    ),
]
MOST_LOSS_SHARE = 0.6  # of guessing's loss; a model over it cannot write reports under that scheme
LEAST_T = 3.0  # the mean margin, in standard errors over the reports
# A model's own studies favour the right scheme. Text of another style can favour the wrong one, in small models by
# up to 0.11 nats a token, so on REPORTS only a margin well over that counts.
LEAST_MARGIN_ON_REPORTS = 0.25
MOST_STUDIES, BATCH_SIZE = 500, 5


@dataclass(frozen=True)
class Evidence:
    """Each scheme's loss on each report, in nats a token."""

    losses: dict[str, list[float]]
    guessing_loss: float
    least_margin: float

    def verdict(self) -> tuple[str | None, str]:
        """The scheme, or None if the evidence is weak; and the figures in words."""
        best, other = sorted(self.losses, key=lambda scheme: sum(self.losses[scheme]))
        losses, others = torch.tensor(self.losses[best]), torch.tensor(self.losses[other])
        margins = others - losses
        t = float(margins.mean() / margins.std().clamp(min=1e-9)) * math.sqrt(len(margins))
        text = (
            f"loss on {len(margins)} reports, in nats a token: {best} {losses.mean():.3f}, "
            f"{other} {others.mean():.3f}, guessing {self.guessing_loss:.3f}; "
            f"{best} is better on {int((margins > 0).sum())}, by {margins.mean():.3f} (t = {t:.1f})"
        )
        fluent = losses.mean() < MOST_LOSS_SHARE * self.guessing_loss
        return best if fluent and margins.mean() > self.least_margin and t >= LEAST_T else None, text


@torch.no_grad()
def measure(model: Any, processor: Any, studies: Sequence[Study] | None = None) -> Evidence:
    """Scores reports under each scheme: those of `studies`, or else plain ones for two copies of a real radiograph."""
    if studies is None:
        image = processor.image_processor.fit(example_radiograph())
        features = model.model.encoder(processor.image_processor(image)["pixel_values"]).repeat(1, 2, 1)
        cases = [([image, image], *report) for report in REPORTS]
    else:
        cases = [
            (list(study.images), study.findings or "", study.impression or "")
            for study in studies
            if _usable(study, processor)
        ][:MOST_STUDIES]
        if len(cases) < len(REPORTS):
            raise ValueError(f"at least {len(REPORTS)} studies with a report are needed, and there are {len(cases)}")
    losses: dict[str, list[float]] = {scheme: [] for scheme in IMAGE_POSITIONS}
    original = model.config.image_positions
    for start in range(0, len(cases), BATCH_SIZE):
        images, findings, impression = zip(*cases[start : start + BATCH_SIZE], strict=True)
        batch = processor(images=images, findings=findings, impression=impression).to(model.device)
        ids, labels = batch["input_ids"], F.pad(batch["labels"][:, 1:], (0, 1), value=-100)
        embeds = features if studies is None else model.model.embed_images(ids, batch["pixel_values"])
        scored = labels != -100
        for scheme in IMAGE_POSITIONS:
            model.config.image_positions = scheme
            logits = model(ids, image_embeds=embeds, logits_to_keep=scored, use_cache=False).logits
            each = F.cross_entropy(logits, labels[scored], reduction="none").split(scored.sum(1).tolist())
            losses[scheme] += [float(tokens.mean()) for tokens in each]
    model.config.image_positions = original
    return Evidence(losses, math.log(len(processor.tokenizer)), LEAST_MARGIN_ON_REPORTS if studies is None else 0)


def _usable(study: Study, processor: Any) -> bool:
    """Whether the study has a report that the vocabulary can spell, and fits the model."""
    try:
        processor.report_ids(study.findings, study.impression)
    except ValueError:
        return False
    return bool(study.findings or study.impression) and len(study.images) <= processor.max_images
