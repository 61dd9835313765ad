"""A new model and the processor that fits it."""

from typing import Any

import torch

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.data.vocabulary import blank_token_ids
from cxrmate.imaging.processing import CXRMateImageProcessor
from cxrmate.modeling_cxrmate import CXRMateForConditionalGeneration
from cxrmate.processing_cxrmate import CXRMateProcessor


def build(tokenizer: Any, **settings: Any) -> tuple[CXRMateForConditionalGeneration, CXRMateProcessor]:
    """Random weights, sized for `tokenizer`. `settings` are CXRMateConfig's; without any, the sizes are the paper's."""
    model = CXRMateForConditionalGeneration(configure(tokenizer, **settings)).eval()
    return model, make_processor(model, tokenizer)


def configure(tokenizer: Any, **settings: Any) -> CXRMateConfig:
    settings["text_config"] = {**settings.get("text_config", {}), "vocab_size": len(tokenizer)}
    return CXRMateConfig(blank_token_ids=blank_token_ids(tokenizer), **settings)


def make_processor(model: CXRMateForConditionalGeneration, tokenizer: Any, **statistics: Any) -> CXRMateProcessor:
    """Images are normalised with `statistics` (image_mean, image_std), else the timm backbone's, else ImageNet's."""
    size, backbone = model.config.vision_config.image_size, model.model.encoder.backbone
    if not statistics and (timm_config := getattr(getattr(backbone, "network", None), "pretrained_cfg", None)):
        statistics = {"image_mean": timm_config["mean"], "image_std": timm_config["std"]}
    with torch.no_grad():
        tokens = backbone(torch.zeros(1, 3, size, size, dtype=model.dtype)).shape[1]
    limit = model.config.text_config.max_position_embeddings
    return CXRMateProcessor(CXRMateImageProcessor(size, **statistics), tokenizer, tokens, limit)
