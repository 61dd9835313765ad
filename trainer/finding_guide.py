"""An auxiliary loss that keeps a decoder trained on few studies from ignoring the image. It is not in the paper.

The first dimensions of a study's mean image embedding are trained as its findings' logits, so the loss adds no
parameter. During training the decoder sees logits that agree with the target report. So it learns to write a finding
when the logit is positive, and not to fall back on the usual report.
"""

import math
import random
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cxrmate.data.collation import Collator, Row
from cxrmate.decoding.grammar import IMAGE_SOURCE
from cxrmate.metrics.labeller import ABNORMAL

from .arguments import SFTArguments
from .rewording import TOPICS, reworded, topics
from .studies import joined

# A logit of zero is a chance of one in six, near the best threshold for F1 on Open-i.
# For an incidental finding it is one in three.
POSITIVE_WEIGHTS = [5.0 if topic in ABNORMAL else 2.0 for topic in TOPICS]
MARGIN = 0.5  # the least distance from zero of an encoder's logit that the decoder sees
PRESENT_LOGIT, ABSENT_LOGITS = 0.7, (-4.0, -1.5)  # means of drawn logits, which cover what an encoder gives


class GuidedCollator:
    """Adds `finding_labels`, (studies, 3, findings): what the reference states; the sign of what the target, which may
    be cleaned, states; and with `finding_slope`, logits for the decoder to see in place of the encoder's."""

    def __init__(self, collator: Collator, references: Sequence[str], args: SFTArguments) -> None:
        self.collator, self.references, self.args = collator, references, args
        self.names = TOPICS if args.reword_reports else ABNORMAL

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        targets, labels = zip(*map(self._target, rows), strict=True)
        return {**self.collator(targets), "finding_labels": torch.tensor(labels)}

    def _target(self, row: Row) -> tuple[Row, list[list[float]]]:
        rng = random.Random(f"borrowing {self.collator.study_seed(row)}")
        stated, drawn = row["reference"], [math.nan] * len(self.names)
        if borrowing := rng.random() < self.args.borrowed_findings_share:
            stated = f"{stated}. {rng.choice(self.references)}"
        if slope := self.args.finding_slope:
            # The text follows from the logits alone. If they followed from the text, the decoder would add what it
            # knows of findings that go together, which the encoder's logits already hold.
            absent = rng.uniform(*ABSENT_LOGITS)
            drawn = [rng.gauss(PRESENT_LOGIT if name in topics(stated) else absent, 1) for name in self.names]
            chances = zip(self.names, torch.tensor(drawn).mul(slope).sigmoid().tolist(), strict=True)
            row = reworded(row, stated, found=frozenset(name for name, chance in chances if rng.random() < chance))
        elif borrowing:
            row = reworded(row, stated)
        truth, written = topics(row["reference"]), topics(joined(row))
        return row, [[float(n in truth) for n in self.names], [2.0 * (n in written) - 1 for n in self.names], drawn]


class FindingGuide:
    """A forward hook for the encoder, for one batch. Afterwards `loss` is the auxiliary loss."""

    loss: Tensor

    def __init__(self, labels: Tensor, image_counts: Tensor) -> None:
        self.labels, self.image_counts = labels, image_counts

    def __call__(self, encoder: Any, pixels: Any, embeds: Tensor) -> Tensor:
        truth, sign, drawn = self.labels.unbind(1)
        study = torch.repeat_interleave(self.image_counts)  # of each image
        each = embeds[..., : truth.shape[1]].float().mean(1)
        logits = torch.zeros_like(truth).index_add(0, study, each) / self.image_counts[:, None]
        weights = logits.new_tensor(POSITIVE_WEIGHTS[: truth.shape[1]])
        self.loss = F.binary_cross_entropy_with_logits(logits, truth, pos_weight=weights)
        shift = (torch.where(drawn.isnan(), sign * logits.abs().clamp(min=MARGIN), drawn) - logits).detach()
        return embeds + F.pad(shift, (0, embeds.shape[2] - shift.shape[1]))[study, None].to(embeds.dtype)


@torch.no_grad()
def raise_logits(model: Any, bias: float) -> None:
    """Makes a guided model readier to write abnormal findings or, with a negative bias, less ready."""
    model.model.source_embeddings.weight[IMAGE_SOURCE, : len(ABNORMAL)] += bias
