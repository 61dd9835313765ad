"""The settings that a model suggests for its own fine-tuning: its config's `fine_tuning`."""

import logging
from typing import Any

from cxrmate.data.manifest import read_manifest
from cxrmate.hub.loading import model_settings

# A model can come from the Hub, so none of these names a file or runs code.
SUGGESTIBLE = {
    *("learning_rate", "encoder_learning_rate", "head_learning_rate", "frozen", "weight_decay"),
    *("num_train_epochs", "warmup_steps", "augment", "jitter", "cache_images"),
}
FEW_REPORTS = 2000
# With any of these, the user has taken the encoder's training into their own hands.
ABOUT_THE_ENCODER = {
    *("encoder_learning_rate", "head_learning_rate", "frozen", "architecture", "use_peft"),
    *("augment", "jitter", "cache_images"),
}
logger = logging.getLogger(__name__)


def suggested_arguments(model: str, given: dict[str, Any]) -> dict[str, Any]:
    """Those that `given` leaves open. The entry `few_reports` replaces the others for a small set of reports."""
    suggested = model_settings(model).get("fine_tuning", {})
    if "few_reports" in suggested and not ABOUT_THE_ENCODER & given.keys() and _are_few_reports(given.get("dataset")):
        suggested = suggested["few_reports"]
    taken = {name: value for name, value in suggested.items() if name in SUGGESTIBLE and name not in given}
    if taken:
        logger.info("as %s suggests: %s", model, " ".join(f"--{name} {value}" for name, value in taken.items()))
    return taken


def _are_few_reports(dataset: str | None) -> bool:
    """Studies with labels alone are there to train the head, so they call for the encoder's settings."""
    studies = [study for study in read_manifest(dataset) if study.split != "test"] if dataset else []
    return len(studies) <= FEW_REPORTS and not any(study.labels and not study.report for study in studies)
