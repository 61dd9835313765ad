"""Which image position scheme a model was trained with. Its tensors do not say, so its behaviour must."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from cxrmate.configuration_cxrmate import IMAGE_POSITIONS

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
IMAGE_COUNTS = 1, 2, 3
MOST_LOSS_SHARE = 0.6  # of guessing's loss; a model over it cannot write reports under that scheme
LEAST_MARGIN = 0.02  # nats a token
LEAST_T = 3.0  # the mean margin, in standard errors over the reports


@dataclass(frozen=True)
class Evidence:
    """Each scheme's loss in nats a token, for each report, averaged over the image counts."""

    losses: dict[str, list[float]]
    guessing_loss: float

    def verdict(self) -> tuple[str | None, str]:
        """The scheme, or None if the evidence is weak; and the figures in words."""
        best, other = sorted(self.losses, key=lambda scheme: sum(self.losses[scheme]))
        losses, others = torch.tensor(self.losses[best]), torch.tensor(self.losses[other])
        margins = others - losses
        t = float(margins.mean() / margins.std().clamp(min=1e-9)) * math.sqrt(len(margins))
        text = (
            f"loss on {len(margins)} plain reports, in nats a token: {best} {losses.mean():.3f}, "
            f"{other} {others.mean():.3f}, guessing {self.guessing_loss:.3f}; "
            f"{best} is better on {int((margins > 0).sum())}, by {margins.mean():.3f} (t = {t:.1f})"
        )
        strong = (
            losses.mean() < MOST_LOSS_SHARE * self.guessing_loss and margins.mean() >= LEAST_MARGIN and t >= LEAST_T
        )
        return best if strong else None, text


@torch.no_grad()
def measure(model: Any, processor: Any, image: Any = None, reports: Sequence[tuple[str, str]] = REPORTS) -> Evidence:
    """Scores `reports` under each scheme, for studies that repeat one radiograph."""
    image = processor.image_processor.fit(example_radiograph() if image is None else image)
    features = model.model.encoder(processor.image_processor(image)["pixel_values"])
    findings, impression = zip(*reports, strict=True)
    losses = {scheme: torch.zeros(len(reports)) for scheme in IMAGE_POSITIONS}
    original = model.config.image_positions
    for count in IMAGE_COUNTS:
        batch = processor(images=[[image] * count] * len(reports), findings=findings, impression=impression)
        labels = F.pad(batch["labels"][:, 1:], (0, 1), value=-100)
        scored = labels != -100
        for scheme in IMAGE_POSITIONS:
            model.config.image_positions = scheme
            embeds = features.repeat(len(reports), count, 1)
            logits = model(batch["input_ids"], image_embeds=embeds, logits_to_keep=scored, use_cache=False).logits
            each = F.cross_entropy(logits, labels[scored], reduction="none").split(scored.sum(1).tolist())
            losses[scheme] += torch.stack([tokens.mean() for tokens in each]) / len(IMAGE_COUNTS)
    model.config.image_positions = original
    return Evidence({scheme: values.tolist() for scheme, values in losses.items()}, math.log(len(processor.tokenizer)))
