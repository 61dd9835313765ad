"""Radiology reports from chest X-rays. Research software, not a medical device."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `import cxrmate` and `cxrmate --help` do not load torch.
_HOMES = {
    "CXRMateConfig": "configuration_cxrmate",
    "CXRMateForConditionalGeneration": "modeling_cxrmate",
    "CXRMateImageProcessor": "imaging.processing",
    "CXRMateProcessor": "processing_cxrmate",
    "generate": "inference.reports",
    "load": "hub.loading",
    "locate": "inference.locating",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cxrmate' has no attribute {name!r}")
    return getattr(import_module(f"cxrmate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
