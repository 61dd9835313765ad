"""`cxrmate.generate`: paths in, records out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cxrmate.hub.loading import load, model_identity
from cxrmate.hub.locating import DEFAULT_MODEL

from .batching import in_order, make_batches, run_batches
from .context import Context, with_context
from .filling import compile_for, default_batch_size
from .grouping import describe_skipped, find_studies
from .reporter import Reporter
from .settings import Record, Settings, require_positive


def generate(
    inputs: Iterable[str | Path] | str | Path,
    model: str | Path | tuple[Any, Any] = DEFAULT_MODEL,
    *,
    split: str | None = None,
    group: str = "auto",
    device: str | None = None,
    dtype: str = "float32",
    batch_size: int | None = None,
    workers: int | None = None,
    indication: str | None = None,
    prior_images: Sequence[str | Path] | str | Path | None = None,
    prior_report: str | None = None,
    **settings: Any,
) -> Iterator[Record]:
    """What `cxrmate generate` writes, one record at a time, in the order of the input.

    A study that cannot be read gives a record with `error`. A fault in the arguments raises at the call.

    Args:
        inputs: images, folders, zip archives, DICOMDIR files, manifests or prepared data sets.
        model: a model's name, or the `(model, processor)` that `cxrmate.load` gave, which keeps its device and dtype.
        split: only this split of a manifest.
        group: "auto" joins DICOM files by StudyInstanceUID and makes every other image a study; "folder" makes a
            study of each folder; "all" makes one study of everything.
        dtype: "float32", "bfloat16", or "auto", which is bfloat16 where the device computes in it.
        workers: how many threads read images.
        indication, prior_images, prior_report: the context of an input that is one study. A manifest gives its own.
        settings: `sections` ("both", "findings" or "impression"), `num_beams` and `max_new_tokens`;
            `locate` (True adds `locations`, as `cxrmate.locate` gives them, for the sentences that state a finding);
            `agreement` (True adds the share of samples that state each finding), `consensus` (a metric's name, under
            which the most typical sample becomes the report), and for those two `samples` and `temperature`;
            for a model with a finding head, `present` (the findings to write of, or a mapping from some to True or
            False) and `sensitivity` (the share of each finding that the head is to catch);
            `any_image` (True writes a report even for a picture that is no upright chest X-ray).
    """
    chosen = Settings(**settings)
    for name, value in (("batch_size", batch_size), ("workers", workers)):
        if value is not None:
            require_positive(name, value)
    plan = find_studies(inputs, split, group)
    if plan.skipped:
        logging.getLogger(__name__).warning(describe_skipped(plan.skipped))
    if isinstance(model, tuple):
        reporter = Reporter(model[0], model[1], chosen)
    else:
        reporter = Reporter(*load(model, device, dtype), chosen, model_identity(model))
    plan = with_context(plan, reporter.processor.context, Context(indication, prior_images, prior_report))
    studies, network = plan.studies, reporter.model
    compile_for(network, studies)
    batch_size = batch_size or default_batch_size(network.device, network.config.to_dict(), network.dtype)
    batches = list(make_batches(studies, range(len(studies)), batch_size))
    return in_order(run_batches(reporter, plan, batches, workers))
