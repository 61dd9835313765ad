"""A converted model's loss: on plain text as a check, and on real studies to tell its image position scheme."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cxrmate.configuration_cxrmate import IGNORED_LABEL, IMAGE_POSITIONS
from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS

from .example import example_radiograph

PLAIN_REPORTS = [
    ("The heart is normal in size. The lungs are clear. There is no pleural effusion.", "No acute process."),
    ("The cardiac silhouette is enlarged. There is mild pulmonary vascular congestion.", "Cardiomegaly."),
    ("There is a patchy opacity in the right lower lobe. The left lung is clear.", "Right lower lobe pneumonia."),
    ("Lung volumes are low. Bibasilar atelectasis is present. No pneumothorax is seen.", "Low lung volumes."),
]
MOST_LOSS_SHARE = 0.6  # of guessing's loss; a model over it cannot write reports
LEAST_T = 3.0  # the mean margin between the schemes, in standard errors over the studies
LEAST_STUDIES, MOST_STUDIES, BATCH_SIZE = 10, 500, 5


@torch.no_grad()
def plain_text_check(model: Any, processor: Any) -> str:
    """Whether the model finds plain reports of a real radiograph likely, in words. It cannot tell the scheme."""
    image = processor.image_processor.fit(example_radiograph())
    features = model.get_image_features(processor.image_processor(image)["pixel_values"]).pooler_output
    findings, impression = zip(*PLAIN_REPORTS, strict=True)
    batch = processor(images=[[image]] * len(findings), findings=findings, impression=impression).to(model.device)
    loss, guessing = _losses(model, batch, features).mean(), math.log(len(processor.tokenizer))
    text = f"{loss:.2f} nats a token, against {guessing:.2f} for guessing"
    return (
        text
        if loss < MOST_LOSS_SHARE * guessing
        else f"{text}; that is too high for a trained model that was read rightly"
    )


@torch.no_grad()
def scheme_on_studies(model: Any, processor: Any, studies: Sequence[Study]) -> tuple[str | None, str]:
    """The scheme under which the studies' own reports are clearly likelier, if any; and the figures in words."""
    usable = [study for study in studies if _usable(study, processor)][:MOST_STUDIES]
    if len(usable) < LEAST_STUDIES:
        raise ValueError(f"at least {LEAST_STUDIES} studies with a report are needed, and there are {len(usable)}")
    parts: dict[str, list[Tensor]] = {scheme: [] for scheme in IMAGE_POSITIONS}
    original = model.config.image_positions
    for start in range(0, len(usable), BATCH_SIZE):
        chosen = usable[start : start + BATCH_SIZE]
        sections = {name: [getattr(study, name) for study in chosen] for name in SECTIONS}
        batch = processor(images=[study.images for study in chosen], **sections).to(model.device)
        embeds = model.model.embed_images(batch["input_ids"], batch["pixel_values"])
        for scheme in IMAGE_POSITIONS:
            model.config.image_positions = scheme
            parts[scheme].append(_losses(model, batch, embeds))
    model.config.image_positions = original

    losses = {scheme: torch.cat(each) for scheme, each in parts.items()}
    best, other = sorted(losses, key=lambda scheme: float(losses[scheme].mean()))
    margins = losses[other] - losses[best]
    t = float(margins.mean() / margins.std().clamp(min=1e-9)) * math.sqrt(len(margins))
    text = (
        f"the loss on {len(margins)} studies is {losses[best].mean():.3f} nats a token under {best} and "
        f"{losses[other].mean():.3f} under {other} (t = {t:.1f})"
    )
    is_fluent = losses[best].mean() < MOST_LOSS_SHARE * math.log(len(processor.tokenizer))
    return best if is_fluent and t >= LEAST_T else None, text


def _losses(model: Any, batch: Any, image_embeds: Tensor) -> Tensor:
    """Each report's, in nats a token."""
    labels = F.pad(batch["labels"][:, 1:], (0, 1), value=IGNORED_LABEL)
    scored = labels != IGNORED_LABEL
    logits = model(batch["input_ids"], image_embeds=image_embeds, logits_to_keep=scored, use_cache=False).logits
    each = F.cross_entropy(logits, labels[scored], reduction="none").split(scored.sum(1).tolist())
    return torch.stack([tokens.mean() for tokens in each])


def _usable(study: Study, processor: Any) -> bool:
    """Whether the study has a report that the vocabulary can spell, and fits the model."""
    try:
        processor.report_ids(study.findings, study.impression)
    except ValueError:
        return False
    return bool(study.findings or study.impression) and len(study.images) <= processor.max_images
