"""Laboratory exams and their results, from clinical text in Italian, Spanish and Basque."""

from .crossvalidation import crossval, held_out_predictions
from .documents import Document, Pair, Span
from .fields import Measurement, measurements
from .inputs import read
from .models import Model, extract, load, train
from .outputs import write
from .scoring import Score, score

__all__ = [
    "Document",
    "Measurement",
    "Model",
    "Pair",
    "Score",
    "Span",
    "crossval",
    "extract",
    "held_out_predictions",
    "load",
    "measurements",
    "read",
    "score",
    "train",
    "write",
]
