"""The training loop of the neural models."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

Batch = TypeVar("Batch")
logger = logging.getLogger(__name__)


def optimise(
    name: str,
    loss_of: Callable[[Batch], Tensor],
    epochs: Sequence[Sequence[Batch]],
    rates: Iterable[tuple[nn.Module, float]],
    warmup: float = 0.0,
) -> None:
    """AdamW with a decay of 0.01. Each module's rate rises over the `warmup` share of the steps, then falls to 0."""
    groups = [{"params": [p for p in module.parameters() if p.requires_grad], "lr": rate} for module, rate in rates]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    steps = sum(map(len, epochs))
    rising = max(1.0, warmup * steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / rising, (steps - step) / (steps * (1 - warmup)))
    )
    for epoch, batches in enumerate(epochs, 1):
        total = 0.0
        for batch in batches:
            loss = loss_of(batch)
            loss.backward()
            nn.utils.clip_grad_norm_([p for group in optimizer.param_groups for p in group["params"]], 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            total += loss.item()
        if len(epochs) <= 20 or epoch % 10 == 0:
            logger.info("%s, epoch %d of %d: loss %.4f", name, epoch, len(epochs), total / len(batches))
