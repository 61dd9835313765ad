"""Report metrics, by name. Importing this package loads neither numpy nor torch."""

from .registry import METRIC_NAMES, load_metric, load_metrics

__all__ = ["METRIC_NAMES", "load_metric", "load_metrics"]
