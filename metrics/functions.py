"""Users' own functions, named as `module:function` or `file.py:function`."""

import math
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any


def load_function(name: str) -> Callable[..., Any]:
    """Runs the module or the file. ValueError says what is missing; errors in the user's own code pass through."""
    home, function = name.rsplit(":", 1)
    if home.endswith(".py"):
        if not Path(home).is_file():
            raise ValueError(f"{name}: there is no file {home}")
        sys.path.append(str(Path(home).resolve().parent))  # so that it can import its neighbours, as a script can
        namespace = runpy.run_path(home)
    else:
        if "" not in sys.path:
            sys.path.append("")  # a command, unlike `python -m`, does not look in the current folder
        try:
            namespace = vars(import_module(home))
        except ModuleNotFoundError as error:
            if not f"{home}.".startswith(f"{error.name}."):
                raise
            raise ValueError(f"{name}: there is no module {home}; for a file, write {home}.py:{function}") from None
    if not callable(namespace.get(function)):
        raise ValueError(f"{home} has no function {function}")
    return namespace[function]


def scores_of(function: Callable[..., Any], title: str, arguments: Mapping[str, Sequence[Any]]) -> list[float]:
    """Calls it by keyword, as trl calls a reward; without `**`, with only the arguments that it names. None is 0."""
    parameters = signature(function).parameters
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not variadic and parameter.default is parameter.empty and name not in arguments:
            raise ValueError(f"{title} asks for `{name}`; it can have {', '.join(arguments)}")
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    found = function(**{name: values for name, values in arguments.items() if takes_all or name in parameters})
    try:
        scores = [0.0 if score is None else float(score) for score in found]
    except (TypeError, ValueError):
        scores = []
    if len(scores) != len(arguments["completions"]) or not all(map(math.isfinite, scores)):
        raise ValueError(f"{title} must give a list with one finite number for each completion")
    return scores
