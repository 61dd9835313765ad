"""A new model and the processor that fits it."""

from copy import deepcopy
from typing import Any

import torch

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.data.vocabulary import blank_token_ids
from cxrmate.imaging.processing import CXRMateImageProcessor
from cxrmate.modeling_cxrmate import CXRMateForConditionalGeneration
from cxrmate.processing_cxrmate import CXRMateProcessor

EXTENSIBLE = {"context", "finding_labels", "finding_loss_weight", "fine_tuning", "weights_license", "weights_notice"}


def build(tokenizer: Any, **settings: Any) -> tuple[CXRMateForConditionalGeneration, CXRMateProcessor]:
    """Random weights, sized for `tokenizer`. `settings` are CXRMateConfig's; without any, the sizes are the paper's."""
    model = CXRMateForConditionalGeneration(configure(tokenizer, **settings)).eval()
    return model, make_processor(model, tokenizer)


def configure(tokenizer: Any, **settings: Any) -> CXRMateConfig:
    text = deepcopy(settings.get("text_config", {}))
    text.update({"vocab_size": len(tokenizer)})  # of a dict or a config
    settings["text_config"] = text
    return CXRMateConfig(blank_token_ids=blank_token_ids(tokenizer), **settings)


def make_processor(model: CXRMateForConditionalGeneration, tokenizer: Any, **statistics: Any) -> CXRMateProcessor:
    """Images are normalised with `statistics` (image_mean, image_std), else the timm backbone's, else ImageNet's."""
    config, encoder = model.config, model.model.encoder
    size = config.vision_config.image_size
    if not statistics and (timm_config := getattr(getattr(encoder.backbone, "network", None), "pretrained_cfg", None)):
        statistics = {"image_mean": timm_config["mean"], "image_std": timm_config["std"]}
    with torch.no_grad():
        tokens = encoder(torch.zeros(1, 3, size, size)).embeds.shape[1]
    return CXRMateProcessor(
        CXRMateImageProcessor(size, do_center_crop=not config.vision_config.whole_image, **statistics),
        tokenizer,
        tokens,
        config.sequence_limit,
        config.report_limit,
        finding_labels=config.finding_labels,
        context=config.context,
    )


def extend(model: Any, processor: Any, **settings: Any) -> tuple[Any, Any]:
    """A trained model with other values for some of EXTENSIBLE, and every weight that it had.

    A new context leaves the output for studies without it unchanged. Findings that the model knew keep what it learnt.
    """
    if fixed := sorted(settings.keys() - EXTENSIBLE):
        raise ValueError(f"a trained model's {fixed[0]} cannot change; only its {', '.join(sorted(EXTENSIBLE))} can")
    extended = CXRMateForConditionalGeneration(CXRMateConfig(**model.config.to_dict() | settings)).eval()
    extended.generation_config = model.generation_config
    old, new = model.config.finding_labels, extended.config.finding_labels
    kept = [name for name in new if name in old]
    source, target = model.state_dict(), extended.state_dict()
    for name in source.keys() & target.keys():
        if "finding_" in name and source[name].ndim:  # rows in the order of the findings
            before, after = source[name].unflatten(0, (len(old), -1)), target[name].unflatten(0, (len(new), -1))
            after[list(map(new.index, kept))] = before[list(map(old.index, kept))]
        elif "source_embeddings" in name:
            rows = min(len(source[name]), len(target[name]))
            target[name][:rows] = source[name][:rows]
        else:
            target[name].copy_(source[name])
    processor.finding_labels, processor.context = new, extended.config.context
    return extended, processor
