"""The metrics' names, and loading by name."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxrmate.files.extras import require

if TYPE_CHECKING:
    from .base import Metric

# Each module has `load(names, options)`, which builds the named metrics over one shared model.
_MODULES = {
    "bleu4": "bleu",
    "rouge-l": "rouge",
    "chrf": "chrf",
    "bertscore": "bertscore",
    "chexbert-f1": "chexbert",
    "chexbert-macro-f1": "chexbert",
    "chexbert-5-f1": "chexbert",
    "chexbert-5-macro-f1": "chexbert",
    "radgraph-f1": "radgraph_f1",
    "radgraph-simple-f1": "radgraph_f1",
    "radgraph-complete-f1": "radgraph_f1",
    "findings-f1": "findings",
    "findings-macro-f1": "findings",
    "abnormal-f1": "findings",
    "no-contradiction": "faultless",
    "no-invented-comparison": "faultless",
    "no-loop": "faultless",
}
_NEEDS = {
    "bleu": ["sacrebleu"],
    "chrf": ["sacrebleu"],
    "rouge": ["rouge_score", "nltk"],
    "radgraph_f1": ["radgraph", "requests"],
}

METRIC_NAMES = tuple(_MODULES)
WITHOUT_MODEL = ("bleu4", "rouge-l", "findings-f1", "abnormal-f1")
RRG24 = ("bleu4", "rouge-l", "bertscore", "chexbert-f1", "radgraph-f1")


@dataclass(frozen=True)
class Options:
    """What the metrics that run a model can be told. The others ignore it."""

    device: Any = None  # a torch device or its name; None is cuda if there is one
    dtype: Any = "float32"  # a torch dtype or its name
    weights: str | Path | None = None  # a folder of downloaded weights; None is $CXRMATE_WEIGHTS, else the Hub


def load_metrics(names: Iterable[str], **options: Any) -> "list[Metric]":
    """Loads metrics in the order given, each once. Those that use the same model share it and its cache."""
    names = list(dict.fromkeys(names))
    if unknown := [name for name in names if name not in _MODULES and ":" not in name]:
        known = ", ".join(METRIC_NAMES)
        raise ValueError(f"no metric is called {unknown[0]!r}; there are {known}, and your own as module:function")
    modules = {name: _MODULES.get(name, "users") for name in names}
    require("metrics", *dict.fromkeys(need for name in names for need in _NEEDS.get(modules[name], [])))
    loaded: dict[str, Metric] = {}
    for module in dict.fromkeys(modules.values()):
        wanted = [name for name in names if modules[name] == module]
        metrics = import_module(f"{__package__}.{module}").load(wanted, Options(**options))
        loaded.update(zip(wanted, metrics, strict=True))
    return [loaded[name] for name in names]


def load_metric(name: str, **options: Any) -> "Metric":
    """Loads one of METRIC_NAMES, or a user's `module:function`. The keyword arguments are those of Options."""
    return load_metrics([name], **options)[0]
