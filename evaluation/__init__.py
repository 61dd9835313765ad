"""Predictions against references: joining, intervals, controls."""

from .run import evaluate

__all__ = ["evaluate"]
