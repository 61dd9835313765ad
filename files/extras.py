"""The one-line error for an extra that is not installed."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Raises ImportError, saying what to install, unless all of `modules` can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f'this needs {", ".join(missing)}: run pip install ".[{extra}]" in a clone of the cxrmate repository'
        )
