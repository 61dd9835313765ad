"""A pretrained transformers vision model, or a model's vision tower, as a new model's backbone."""

import logging
from pathlib import Path
from typing import Any

import torch
from transformers import AutoImageProcessor, AutoModel

from cxrmate.files.libraries import quiet

from .building import build, make_processor
from .weights import first_line, load_pretrained

# What a source's config holds beside the network's shape.
NOT_SHAPE = ("_name_or_path", "architectures", "dtype", "id2label", "label2id", "transformers_version")
logger = logging.getLogger(__name__)


def from_vision_model(tokenizer: Any, source: str, folder: Path, settings: dict[str, Any]) -> tuple[Any, Any]:
    """As `build`. The size, the crop and the normalisation are the source's, unless `settings` give the first two."""
    given = settings.get("vision_config", {})
    if "backbone_kwargs" in given:
        raise ValueError(f"{source} gives the encoder's shape, so leave backbone_kwargs out of the architecture")
    network = load_pretrained(AutoModel, folder, source, "a vision model")
    if hasattr(network.config, "vision_config"):
        network = network.get_encoder("image")
    if network.main_input_name != "pixel_values":
        raise ValueError(f"{source}: a {network.config.model_type} model, which takes no images")

    shape = {name: value for name, value in network.config.to_dict().items() if name not in NOT_SHAPE}
    framing, statistics = _preprocessing(folder, source, network.config)
    vision = {"backbone": "transformers", "backbone_kwargs": shape, **framing, **given}
    try:
        model, _ = build(tokenizer, **settings | {"vision_config": vision})
    except (AttributeError, RuntimeError, TypeError) as error:
        raise ValueError(f"{source} cannot be the encoder ({first_line(error)})") from None
    backbone = model.model.encoder.backbone
    backbone.network.load_state_dict(network.state_dict())
    pixels = torch.rand(1, 3, *[model.config.vision_config.image_size] * 2)
    with torch.no_grad():
        if not torch.allclose(backbone(pixels), backbone(pixels), atol=1e-4):
            raise ValueError(f"{source} cannot be the encoder: it drops or shuffles an image's patches at random")
    return model, make_processor(model, tokenizer, **statistics)


def _preprocessing(folder: Path, source: str, config: Any) -> tuple[dict[str, Any], dict[str, list[float]]]:
    """Settings of our vision config, and of our image processor."""
    framing = {"image_size": config.image_size} if isinstance(getattr(config, "image_size", None), int) else {}
    if not any(folder.glob("*processor_config.json")):
        logger.warning("%s has no image processor, so images are normalised as for ImageNet", source)
        return framing, {}
    with quiet():
        theirs = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    size = dict((theirs.crop_size if theirs.do_center_crop else theirs.size) or {})
    if side := size.get("height") or size.get("shortest_edge"):
        framing = {"image_size": side, "whole_image": not theirs.do_center_crop and "height" in size}
    mean, std = (theirs.image_mean, theirs.image_std) if theirs.do_normalize else (0.0, 1.0)
    return framing, {"image_mean": _for_each_colour(mean), "image_std": _for_each_colour(std)}


def _for_each_colour(values: Any) -> list[float]:
    return torch.tensor(values, dtype=torch.float64).expand(3).tolist()
