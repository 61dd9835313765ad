"""A user's reward function as a metric: the mean of what it gives each report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .base import Columns, Metric, Reader
from .functions import load_function, scores_of
from .registry import Options


class UsersMetric(Metric):
    """The function is called by keyword, as trl calls a reward, with those of the arguments that it takes."""

    costly = True  # it may well run a large language model

    def __init__(self, name: str) -> None:
        super().__init__(name, Reader(list, size=0, clean=str))
        self.function = load_function(name)

    def compare(self, prediction: str, reference: str) -> list[float]:
        return self.statistics([prediction], [reference])[0].tolist()

    def statistics(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> np.ndarray:
        names = dict.fromkeys(name for study in columns for name in study)
        arguments: dict[str, list[Any]] = {name: [study.get(name) for study in columns] for name in names}
        arguments |= {"completions": list(predictions), "reference": list(references)}
        arguments |= {"prompts": [""] * len(predictions), "completion_ids": [[] for _ in predictions]}
        return np.array(scores_of(self.function, f"the metric {self.name}", arguments)).reshape(-1, 1)


def load(names: Sequence[str], options: Options) -> list[Metric]:
    return [UsersMetric(name) for name in names]
