"""The findings that a study shows, as probabilities and as part of the prompt (after PromptMRG; Jin et al., 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cxrmate.configuration_cxrmate import UNKNOWN

SENSITIVITIES = 21  # thresholds are kept for 0, 0.05, ..., 1
INITIAL_LOGIT = -3.0  # most findings are rare


class FindingHead(nn.Module):
    """A logit for each finding at each place of an image. The buffers are fitted on validation studies."""

    scale: Tensor
    shift: Tensor
    thresholds: Tensor
    sensitivity_thresholds: Tensor
    fitted_on: Tensor  # how many studies

    def __init__(self, width: int, findings: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(width, findings)
        self.register_buffer("scale", torch.ones(findings))
        self.register_buffer("shift", torch.zeros(findings))
        self.register_buffer("thresholds", torch.full((findings,), 0.5))
        self.register_buffer("sensitivity_thresholds", torch.linspace(1, 0, SENSITIVITIES).repeat(findings, 1))
        self.register_buffer("fitted_on", torch.tensor(0))

    def forward(self, features: Tensor) -> Tensor:
        """(images, places, width) -> maps (images, places, findings)"""
        return self.classifier(features).float() + INITIAL_LOGIT

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits * self.scale.to(logits) + self.shift.to(logits)).sigmoid()

    def present(self, logits: Tensor, sensitivity: float | None = None) -> Tensor:
        """The findings over their thresholds; or over those that found that share of each on validation."""
        thresholds = self.thresholds
        if sensitivity is not None:
            if not 0 < sensitivity < 1:
                raise ValueError(f"sensitivity must be between 0 and 1, not {sensitivity}")
            below, fraction = divmod(sensitivity * (SENSITIVITIES - 1), 1)
            table = self.sensitivity_thresholds
            thresholds = table[:, int(below)].lerp(table[:, int(below) + 1], fraction)
        return self.probabilities(logits) > thresholds.to(logits)


def study_logits(maps: Tensor, study_of_image: Tensor, studies: int) -> Tensor:
    """(studies, findings): the mean over all of a study's places, weighted by their softmax.

    So the strongest places decide, and a view that does not show a finding does not dilute it.
    """
    image_logits, evidence = (maps.softmax(1) * maps).sum(1), maps.logsumexp(1)
    is_its_own = torch.arange(studies, device=maps.device)[:, None, None] == study_of_image[:, None]
    return (evidence.where(is_its_own, -torch.inf).softmax(1) * image_logits).sum(1)


def summed_finding_loss(logits: Tensor, states: Tensor) -> Tensor:
    """Binary cross-entropy, summed over the findings whose state is known."""
    known = states != UNKNOWN
    return F.binary_cross_entropy_with_logits(logits, (states == 1).float(), known.float(), reduction="sum")
