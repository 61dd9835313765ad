"""The first training stage."""

import re
from typing import Any

import torch

from .arguments import SFTArguments
from .base import ReportTrainer
from .finding_guide import FindingGuide, GuidedCollator, raise_logits


class TeacherForcingTrainer(ReportTrainer):
    args: SFTArguments

    def __init__(self, model: Any, processor: Any, args: SFTArguments, **kwargs: Any) -> None:
        if (args.borrowed_findings_share or args.finding_slope) and not (
            args.finding_loss_weight and args.reword_reports
        ):
            raise ValueError(
                "--borrowed_findings_share and --finding_slope need --finding_loss_weight and --reword_reports"
            )
        freeze(model, args.frozen)
        super().__init__(model, processor, args, **kwargs)
        if args.finding_loss_weight:
            self.data_collator = GuidedCollator(self.collator, self.train_dataset["reference"][:], args)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        result = super().train(*args, **kwargs)
        raise_logits(self.model, self.args.finding_bias)
        return result

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        labels = inputs.pop("finding_labels", None)
        if labels is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        tokens = (inputs["input_ids"] == self.model.config.image_token_id).sum(1)
        guide = FindingGuide(labels, tokens // self.processing_class.tokens_per_image)
        with self.model.model.encoder.register_forward_hook(guide):
            loss = super().compute_loss(model, inputs, False, num_items_in_batch)
        return loss + guide.loss * self.args.finding_loss_weight / self.current_gradient_accumulation_steps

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


def freeze(model: Any, pattern: str | None) -> None:
    """Stops training what `pattern` names, and the parts of a timm backbone's head that the encoder never runs."""
    backbone, size = model.model.encoder.backbone, model.config.vision_config.image_size
    if hasattr(backbone, "network") and (learning := [p for p in backbone.parameters() if p.requires_grad]):
        features = backbone.eval()(learning[0].new_zeros(1, 3, size, size))
        gradients = torch.autograd.grad(features.sum(), learning, allow_unused=True)
        for parameter, gradient in zip(learning, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)
    if pattern:
        try:
            named = [parameter for name, parameter in model.named_parameters() if re.search(pattern, name)]
        except re.error as error:
            raise ValueError(f"--frozen {pattern}: {error}") from None
        if not named:
            raise ValueError(f"--frozen {pattern} matches no parameter's name")
        for parameter in named:
            parameter.requires_grad_(False)
