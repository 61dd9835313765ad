"""The first training stage."""

import re
from collections.abc import Iterator
from typing import Any

import torch

from cxrmate.files.libraries import is_experimenting
from cxrmate.modeling_cxrmate import body_of

from .arguments import SFTArguments
from .base import ReportTrainer


class TeacherForcingTrainer(ReportTrainer):
    args: SFTArguments

    def __init__(self, model: Any, processor: Any, args: SFTArguments, **kwargs: Any) -> None:
        freeze(model, args.frozen)
        super().__init__(model, processor, args, **kwargs)
        recomputes = args.gradient_checkpointing or getattr(args, "activation_checkpointing", False)  # its new name
        if is_experimenting(args.device) and not (args.torch_compile or recomputes):
            compile_parts(self.body)

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: Any) -> tuple[list[Any], Any]:
        """Tells each batch what its losses are means over."""
        batches, tokens = super().get_batch_samples(epoch_iterator, num_batches, device)
        studies = self.count_studies(batches, device)
        shared = {"num_studies_in_batch": studies, "label_smoothing": self.args.label_smoothing_factor}
        return [batch | shared for batch in batches], tokens

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        """Moves the backbone's and the finding head's parameters to groups of their own rates."""
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        encoder = self.body.encoder
        head = [*encoder.layer_norm.parameters(), *self.head.parameters()] if self.head else []  # it reads that norm
        rates = (self.args.encoder_learning_rate, encoder.backbone.parameters()), (self.args.head_learning_rate, head)
        for rate, parameters in rates if is_new else ():
            own = set(parameters) if rate is not None else set()
            for group in list(optimizer.param_groups) if own else ():
                moved = [parameter for parameter in group["params"] if parameter in own]
                group["params"] = [parameter for parameter in group["params"] if parameter not in own]
                optimizer.add_param_group({**group, "params": moved, "lr": rate})
        return optimizer


def compile_parts(body: Any) -> None:
    """Compiles the backbone and the decoder in place, for any batch, so that a step launches far fewer kernels.

    The code between them reads values on the host, and would cut a graph of the whole model into pieces.
    """
    body.encoder.backbone.compile()
    body.language_model.compile()


def freeze(model: Any, pattern: str | None) -> None:
    """Stops training what `pattern` names, and the parts of a pretrained backbone that the encoder never runs."""
    backbone, size = body_of(model).encoder.backbone, model.config.vision_config.image_size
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
