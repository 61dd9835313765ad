"""An auxiliary loss that keeps a decoder trained on few studies from ignoring the image. It is not in the paper.

The first dimensions of a study's mean image embedding are trained as its findings' logits, so the loss adds no
parameter. During training the decoder sees each logit on the side of zero that the target report takes. So it learns
to write a finding when the logit is positive, and not to fall back on the usual report.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cxrmate.data.collation import Row
from cxrmate.generation_grammar import IMAGE_SOURCE
from cxrmate.metrics.labeller import ABNORMAL

from .studies import abnormal_findings, joined

POSITIVE_WEIGHT = 5.0  # a logit of zero is then a chance of one in six, near the best threshold for F1 on Open-i
MARGIN = 0.5  # the least distance from zero of a logit that the decoder sees


def finding_labels(rows: list[Row]) -> Tensor:
    """(studies, 2, findings): what the reference states, and what the target, which may be cleaned, still states."""
    stated = [[abnormal_findings(row["reference"]), abnormal_findings(joined(row))] for row in rows]
    return torch.tensor([[[label in found for label in ABNORMAL] for found in pair] for pair in stated]).float()


class FindingGuide:
    """A forward hook for the encoder, for one batch. Afterwards `loss` is the auxiliary loss."""

    loss: Tensor

    def __init__(self, labels: Tensor, image_counts: Tensor) -> None:
        self.labels, self.image_counts = labels, image_counts

    def __call__(self, encoder: Any, pixels: Any, embeds: Tensor) -> Tensor:
        truth, written = self.labels.unbind(1)
        study = torch.repeat_interleave(self.image_counts)  # of each image
        each = embeds[..., : len(ABNORMAL)].float().mean(1)
        logits = torch.zeros_like(truth).index_add(0, study, each) / self.image_counts[:, None]
        self.loss = F.binary_cross_entropy_with_logits(logits, truth, pos_weight=logits.new_tensor(POSITIVE_WEIGHT))
        shift = ((2 * written - 1) * logits.abs().clamp(min=MARGIN) - logits).detach()
        return embeds + F.pad(shift, (0, embeds.shape[2] - shift.shape[1]))[study, None].to(embeds.dtype)


@torch.no_grad()
def raise_logits(model: Any, bias: float) -> None:
    """Makes a guided model readier to write findings. Beam search favours the usual report, and this offsets it."""
    model.model.source_embeddings.weight[IMAGE_SOURCE, : len(ABNORMAL)] += bias
