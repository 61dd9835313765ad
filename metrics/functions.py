"""Users' own functions, named as `module:function` or `file.py:function`."""

import runpy
import sys
from collections.abc import Callable
from importlib import import_module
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
