"""The first training stage."""

from typing import Any

import torch
from torch import Tensor

from cxrmate.data.collation import Row
from cxrmate.metrics.labeller import ABNORMAL

from .arguments import SFTArguments
from .base import ReportTrainer
from .losses import finding_loss
from .studies import abnormal_findings


class TeacherForcingTrainer(ReportTrainer):
    args: SFTArguments

    def __init__(self, model: Any, processor: Any, args: SFTArguments, **kwargs: Any) -> None:
        super().__init__(model, processor, args, **kwargs)
        if args.finding_loss_weight:
            collator = self.collator
            self.data_collator = lambda rows: {**collator(rows), "finding_labels": finding_labels(rows)}

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        labels = inputs.pop("finding_labels", None)
        loss, outputs = super().compute_loss(model, inputs, True, num_items_in_batch)
        if labels is not None:
            is_image = inputs["input_ids"] == self.model.config.image_token_id
            weight = self.args.finding_loss_weight / self.current_gradient_accumulation_steps
            loss = loss + weight * finding_loss(outputs["image_embeds"], is_image, labels)
        return (loss, outputs) if return_outputs else loss

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        """Moves the backbone's parameters to groups of their own rate."""
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.args.encoder_learning_rate is not None:
            backbone = set(self.model.model.encoder.backbone.parameters())
            for group in list(optimizer.param_groups):
                moved = [parameter for parameter in group["params"] if parameter in backbone]
                group["params"] = [parameter for parameter in group["params"] if parameter not in backbone]
                optimizer.add_param_group({**group, "params": moved, "lr": self.args.encoder_learning_rate})
        return optimizer


def finding_labels(rows: list[Row]) -> Tensor:
    """(studies, 13): whether the reference states each abnormal finding, and whether it states any."""
    stated = [abnormal_findings(row["reference"]) for row in rows]
    return torch.tensor([[*(label in found for label in ABNORMAL), bool(found)] for found in stated]).float()
