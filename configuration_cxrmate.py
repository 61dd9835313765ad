"""Sizes and special ids. Every default is the paper's."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import LlamaConfig, PreTrainedConfig

FORMAT_VERSION = 1
IMAGE_POSITIONS = ("shared", "sequential")
AUTO_MAP = {
    "AutoConfig": "configuration_cxrmate.CXRMateConfig",
    "AutoModel": "modeling_cxrmate.CXRMateForConditionalGeneration",
    "AutoModelForImageTextToText": "modeling_cxrmate.CXRMateForConditionalGeneration",
}
CODE = ("*_cxrmate.py", "decoding/*.py", "encoders/*.py", "imaging/*.py")  # what travels with a saved model
PAPER_DECODER = {
    "vocab_size": 30000,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "max_position_embeddings": 2048,
    "pad_token_id": 4,
}


class CXRMateVisionConfig(PreTrainedConfig):
    """The image encoder: `backbone` is "uniformer", or a timm model's name, built with `backbone_kwargs`.

    The sizes from `depths` on are UniFormer's. `head_dim` changes the output and no tensor's shape.
    """

    model_type = "cxrmate_vision"
    base_config_key = "vision_config"

    def __init__(
        self,
        backbone: str = "uniformer",
        backbone_kwargs: dict[str, Any] | None = None,
        image_size: int = 384,
        depths: Sequence[int] = (5, 8, 20, 7),
        widths: Sequence[int] = (64, 128, 320, 512),
        patch_strides: Sequence[int] = (4, 2, 2, 2),
        head_dim: int = 64,
        mlp_ratio: float = 4,
        drop_path_rate: float = 0.3,
        layer_norm_eps: float = 1e-6,
        **kwargs: Any,
    ) -> None:
        self.backbone = backbone
        self.backbone_kwargs = backbone_kwargs or {}
        self.image_size = image_size
        self.depths = list(depths)
        self.widths = list(widths)
        self.patch_strides = list(patch_strides)
        self.head_dim = head_dim
        self.mlp_ratio = mlp_ratio
        self.drop_path_rate = drop_path_rate
        self.layer_norm_eps = layer_norm_eps
        super().__init__(**kwargs)


class CXRMateConfig(PreTrainedConfig):
    """An image encoder and a Llama decoder. A dict for either need only give what differs from the paper.

    Args:
        image_positions: "shared" puts every image token at position 1; "sequential" counts them 1, 2, 3, ...
        num_special_tokens: ids below this are markers, not text.
        blank_token_ids: the tokens that are only white space, and so do not make a section non-empty.
        weights_license, weights_notice: the weights' terms, as a Hub licence id and in words. They stay with a model
            through further training, and `cxrmate publish` puts them on its card.
    """

    model_type = "cxrmate"
    sub_configs = {"vision_config": CXRMateVisionConfig, "text_config": LlamaConfig}

    def __init__(
        self,
        vision_config: CXRMateVisionConfig | dict[str, Any] | None = None,
        text_config: LlamaConfig | dict[str, Any] | None = None,
        image_positions: str = "shared",
        bos_token_id: int = 1,
        eos_token_id: int = 2,
        sep_token_id: int = 3,
        pad_token_id: int = 4,
        no_findings_token_id: int = 6,
        no_impression_token_id: int = 7,
        image_token_id: int = 8,
        num_special_tokens: int = 12,
        blank_token_ids: Sequence[int] = (),
        weights_license: str | None = None,
        weights_notice: str | None = None,
        format_version: int = FORMAT_VERSION,
        **kwargs: Any,
    ) -> None:
        if format_version > FORMAT_VERSION:
            raise ValueError(f"this model has format {format_version}, which needs a newer release of cxrmate")
        if image_positions not in IMAGE_POSITIONS:
            raise ValueError(f"image_positions must be one of {IMAGE_POSITIONS}, not {image_positions!r}")
        if not isinstance(vision_config, PreTrainedConfig):
            vision_config = CXRMateVisionConfig(**(vision_config or {}))
        if not isinstance(text_config, PreTrainedConfig):
            text_config = LlamaConfig(**{**PAPER_DECODER, **(text_config or {})})
        self.vision_config: Any = vision_config
        self.text_config: Any = text_config
        self.image_positions = image_positions
        self.bos_token_id = bos_token_id
        self.eos_token_id = eos_token_id
        self.sep_token_id = sep_token_id
        self.pad_token_id = pad_token_id
        self.no_findings_token_id = no_findings_token_id
        self.no_impression_token_id = no_impression_token_id
        self.image_token_id = image_token_id
        self.num_special_tokens = num_special_tokens
        self.blank_token_ids = list(blank_token_ids)
        self.weights_license = weights_license
        self.weights_notice = weights_notice
        self.format_version = format_version
        super().__init__(**{**kwargs, "auto_map": dict(AUTO_MAP)})

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """The model calls this as it saves itself."""
        save_code(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)


def save_code(folder: str | Path) -> None:
    """Writes the code that AUTO_MAP names. It is flat, since transformers follows only imports of siblings.

    So decoding/loop.py becomes decoding_loop.py. Called in that copy, it copies the files as they are.
    """
    root, package_import = Path(__file__).parent, re.compile(r"^( *from )cxrmate\.([\w.]+)", re.MULTILINE)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for pattern in CODE:
        for path in [*root.glob(pattern), *root.glob(pattern.replace("/", "_"))]:
            if path.stem != "__init__":
                code = package_import.sub(lambda m: f"{m[1]}.{m[2].replace('.', '_')}", path.read_text("utf-8"))
                Path(folder, "_".join(path.relative_to(root).parts)).write_text(code, "utf-8")
