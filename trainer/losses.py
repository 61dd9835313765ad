"""EAST's loss, as plain functions of tensors."""

import torch
from torch import Tensor


def sampled_log_probabilities(logits: Tensor, allowed: Tensor, tokens: Tensor, top_k: int) -> Tensor:
    """Of each token, under the distribution that it was drawn from: the `top_k` allowed tokens, renormalised.

    The drawn token always counts among them, though rounding may now rank it just outside.
    """
    ranking = logits.detach().masked_fill(~allowed, -torch.inf).scatter_(1, tokens[:, None], torch.inf)
    best, index = ranking.topk(min(top_k, logits.shape[1]))
    return logits.gather(1, index).masked_fill(best == -torch.inf, -torch.inf).log_softmax(1)[:, 0]


def entropies(logits: Tensor) -> Tensor:
    """Over the whole vocabulary, in nats."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def baselines(rewards: Tensor, samples: int) -> Tensor:
    """(studies, samples), from each study's roll-outs' rewards.

    One sample has the greedy report's, which follows it. Each of several has the mean of the others.
    """
    if samples == 1:
        return rewards[:, 1:]
    return (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)


def east_losses(log_probability: Tensor, entropy: Tensor, advantage: Tensor, entropy_weight: float) -> Tensor:
    """L_SCST - lambda * H for each sample. The paper prints a plus, which would lower the entropy, against its aim."""
    return -advantage * log_probability - entropy_weight * entropy
