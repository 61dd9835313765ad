"""A user's reward function as a metric: the mean of what it gives each report."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .base import Columns, Metric, Reader
from .functions import load_function
from .registry import Options


class UsersMetric(Metric):
    """The function is called by keyword, as trl calls a reward, with those of the arguments that it takes."""

    costly = True  # it may well run a large language model

    def __init__(self, name: str) -> None:
        super().__init__(name, Reader(list, size=0, clean=str))
        self.function = load_function(name)
        self.parameters = inspect.signature(self.function).parameters

    def compare(self, prediction: str, reference: str) -> list[float]:
        return self.statistics([prediction], [reference])[0].tolist()

    def statistics(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> np.ndarray:
        names = dict.fromkeys(name for study in columns for name in study)
        arguments: dict[str, list[Any]] = {name: [study.get(name) for study in columns] for name in names}
        arguments |= {"completions": list(predictions), "reference": list(references)}
        arguments |= {"prompts": [""] * len(predictions), "completion_ids": [[] for _ in predictions]}
        found = self.function(**self._taken(arguments))
        try:
            scores = [0.0 if score is None else float(score) for score in found]
        except (TypeError, ValueError):
            scores = []
        if len(scores) != len(predictions) or not all(map(math.isfinite, scores)):
            raise ValueError(f"the metric {self.name} must give a list with one finite number for each completion")
        return np.array(scores).reshape(-1, 1)

    def _taken(self, arguments: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for name, parameter in self.parameters.items():
            variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if not variadic and parameter.default is parameter.empty and name not in arguments:
                raise ValueError(f"the metric {self.name} asks for `{name}`; it can have {', '.join(arguments)}")
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values()):
            return arguments
        return {name: value for name, value in arguments.items() if name in self.parameters}


def load(names: Sequence[str], options: Options) -> list[Metric]:
    return [UsersMetric(name) for name in names]
