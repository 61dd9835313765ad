"""The area under the ROC curve: how often a positive scores above a negative, with ties as halves."""

import numpy as np

from .base import ratio


def auroc(scores: np.ndarray, present: np.ndarray) -> float:
    """NaN without both a positive and a negative."""
    positives, negatives = scores[present], np.sort(scores[~present])
    return float(weighted_auroc(positives, negatives, np.ones((1, len(positives))), np.ones((1, len(negatives))))[0])


def weighted_auroc(
    positives: np.ndarray, rising_negatives: np.ndarray, positive_weights: np.ndarray, negative_weights: np.ndarray
) -> np.ndarray:
    """Of those scores, under each row of weights."""
    running = np.zeros((len(negative_weights), len(rising_negatives) + 1))
    np.cumsum(negative_weights, axis=1, out=running[:, 1:])
    below, up_to = (running[:, np.searchsorted(rising_negatives, positives, side)] for side in ("left", "right"))
    return ratio((positive_weights * (below + up_to)).sum(1) / 2, positive_weights.sum(1) * running[:, -1], np.nan)
