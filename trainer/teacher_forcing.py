"""The first training stage."""

from typing import Any

from .arguments import SFTArguments
from .base import ReportTrainer
from .finding_guide import FindingGuide, finding_labels, raise_logits


class TeacherForcingTrainer(ReportTrainer):
    args: SFTArguments

    def __init__(self, model: Any, processor: Any, args: SFTArguments, **kwargs: Any) -> None:
        super().__init__(model, processor, args, **kwargs)
        if args.finding_loss_weight:
            collator = self.collator
            self.data_collator = lambda rows: {**collator(rows), "finding_labels": finding_labels(rows)}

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
