"""A new model whose backbone starts from pretrained weights."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING

from cxrmate.configuration_cxrmate import CXRMateVisionConfig
from cxrmate.encoders.encoder import BACKBONES
from cxrmate.encoders.pretrained import TimmBackbone

from .building import build
from .locating import locate, read_json
from .vision_model import from_vision_model
from .weights import fill, load_pretrained, read_tensors

INHERITED = ("finding_labels", "training_data", "weights_license", "weights_notice")  # with an encoder of ours
# The names of UniFormer's settings in the authors' configs, and in ours.
UNIFORMER_SETTINGS = {
    "depth": "depths",
    "embed_dim": "widths",
    "patch_size": "patch_strides",
    **{name: name for name in ("head_dim", "mlp_ratio", "drop_path_rate", "layer_norm_eps", "image_size")},
}


def uniformer_settings(config: dict[str, Any], source: object) -> dict[str, Any]:
    """CXRMateVisionConfig's arguments from one of the authors' encoder configs."""
    if "head_dim" not in config:
        raise ValueError(f"{source}: its config gives no head_dim, which the tensors' shapes do not tell")
    if config.get("conv_stem") or config.get("qk_scale"):
        raise ValueError(f"{source}: a UniFormer with conv_stem or qk_scale is not supported")
    return {ours: config[theirs] for theirs, ours in UNIFORMER_SETTINGS.items() if theirs in config}


def warm_start(tokenizer: Any, source: str, **settings: Any) -> tuple[Any, Any]:
    """As `build`, with the backbone's weights from `source`.

    For a timm backbone, `source` is "timm" or a file; a smaller `depth` or `depths` keeps the first blocks. Otherwise
    it is a Hub id or a folder: one of our models, whose finding head comes along; a transformers vision model; or a
    UniFormer, whose config gives the head size. The original UniFormer .pth has no config, so that `settings` must
    give it.
    """
    if settings.get("vision_config", {}).get("backbone", "uniformer") not in BACKBONES:
        return _from_timm(tokenizer, source, settings)
    path = Path(source) if Path(source).is_file() else locate(source)
    config = read_json(path / "config.json") if path.is_dir() else None
    if config and config.get("model_type") == "cxrmate":
        return _from_our_model(tokenizer, path, config, settings)
    if config and config.get("model_type") in CONFIG_MAPPING and "auto_map" not in config:
        return from_vision_model(tokenizer, source, path, settings)
    return _from_uniformer(tokenizer, source, path, config, settings)


def _from_timm(tokenizer: Any, source: str, settings: dict[str, Any]) -> tuple[Any, Any]:
    model, processor = build(tokenizer, **settings)
    overlay = {} if source == "timm" else {"pretrained_cfg_overlay": {"file": source}}
    whole = deepcopy(model.config.vision_config)
    whole.backbone_kwargs = {k: v for k, v in whole.backbone_kwargs.items() if k not in ("depth", "depths")}
    backbone, tensors = model.model.encoder.backbone, TimmBackbone(whole, pretrained=True, **overlay).state_dict()
    fill(backbone, {name: tensors[name] for name in backbone.state_dict().keys() & tensors.keys()}, str, source)
    return model, processor


def _from_our_model(tokenizer: Any, folder: Path, config: dict[str, Any], settings: dict[str, Any]) -> tuple[Any, Any]:
    """All of its encoder but the projection, which belongs to its decoder."""
    inherited = {name: config[name] for name in INHERITED if name in config}
    vision = CXRMateVisionConfig(**config["vision_config"] | settings.get("vision_config", {}))
    model, processor = build(tokenizer, **inherited | settings | {"vision_config": vision})
    encoder = model.model.encoder
    tensors = load_pretrained(type(model), folder, str(folder), "a cxrmate model").model.encoder.state_dict()
    same_head = model.config.finding_labels == config.get("finding_labels")
    fresh = ("projection.",) if same_head else ("projection.", "finding_head.")
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(fresh)}
    fill(
        encoder, tensors | {name: t for name, t in encoder.state_dict().items() if name.startswith(fresh)}, str, folder
    )
    processor.image_processor.image_mean, processor.image_processor.image_std = (
        read_json(folder / "processor_config.json")["image_processor"][name] for name in ("image_mean", "image_std")
    )
    return model, processor


def _from_uniformer(
    tokenizer: Any, source: str, path: Path, config: dict[str, Any] | None, settings: dict[str, Any]
) -> tuple[Any, Any]:
    vision = settings.get("vision_config", {})
    if config is not None:
        theirs = uniformer_settings(config, source)
        if vision.get("head_dim", theirs["head_dim"]) != theirs["head_dim"]:
            raise ValueError(f"{source} has head_dim {theirs['head_dim']}, not {vision['head_dim']}")
        vision = theirs | vision
    elif "head_dim" not in vision:
        raise ValueError(
            f"{source} does not say its head size; set vision_config.head_dim in `architecture` "
            "(32 for the original token-labelling checkpoints, 64 for the others)"
        )
    model, processor = build(tokenizer, **{**settings, "vision_config": vision})
    tensors = {re.sub(r"^(module\.)?(uniformer\.)?", "", name): t for name, t in read_tensors(path).items()}
    kept = {name: tensor for name, tensor in tensors.items() if not name.startswith(("head.", "aux_head."))}
    fill(model.model.encoder.backbone, kept, str, source)
    return model, processor
