"""Sizes and special ids. Every default is the paper's."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

FORMAT_VERSION = 2
IGNORED_LABEL = -100  # transformers' label for a token that is not learnt
UNKNOWN = IGNORED_LABEL  # a finding's state, beside 1 and 0
IMAGE_POSITIONS = ("shared", "sequential")
CONTEXTS = ("indication", "prior")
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
PAPER_REPORT_TOKENS = 512
# transformers takes these, and stores them under other names.
RENAMED_KEYS = ("attn_implementation", "name_or_path", "num_labels", "rope_scaling", "rope_theta", "torch_dtype")


class CXRMateVisionConfig(PreTrainedConfig):
    """The image encoder. The sizes from `depths` on are UniFormer's; `head_dim` changes the output and no shape.

    Args:
        backbone: "uniformer"; a timm model's name, built with `backbone_kwargs`; or "transformers", for the vision
            model whose whole configuration `backbone_kwargs` is.
        whole_image: resize the whole image to a square, instead of cropping its centre.
        pooled_grid: average each image's tokens down to a square of this side, before the decoder reads them.
    """

    model_type = "cxrmate_vision"
    base_config_key = "vision_config"

    def __init__(
        self,
        backbone: str = "uniformer",
        backbone_kwargs: dict[str, Any] | None = None,
        image_size: int = 384,
        whole_image: bool = False,
        pooled_grid: int | None = None,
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
        self.whole_image = whole_image
        self.pooled_grid = pooled_grid
        self.depths = list(depths)
        self.widths = list(widths)
        self.patch_strides = list(patch_strides)
        self.head_dim = head_dim
        self.mlp_ratio = mlp_ratio
        self.drop_path_rate = drop_path_rate
        self.layer_norm_eps = layer_norm_eps
        super().__init__(**kwargs)


class CXRMateConfig(PreTrainedConfig):
    """An image encoder and a causal language model. A dict for either need only give what differs from the paper.

    Args:
        text_config: a Llama's settings; or, with its `model_type`, any other decoder's.
        image_positions: "shared" puts every image token at position 1; "sequential" counts them 1, 2, 3, ...
        finding_labels: the findings that a head on the encoder detects, and that then enter the prompt.
        finding_loss_weight: of that head's loss, beside the report's.
        context: what the model reads beside the images: "indication", "prior" or both.
        head_bias: whether the decoder's output layer has a bias.
        num_special_tokens, special_token_ids: the ids below the first, and those in the second, are not text.
        blank_token_ids: the tokens that are only white space, and so do not make a section non-empty.
        fine_tuning: the rates and length that suit this model, which the trainers take unless told otherwise.
        training_data: what the model was trained on, an entry for each run.
        weights_license, weights_notice: the weights' terms, as a Hub licence id and in words. They stay with a model
            through further training, and `cxrmate publish` puts them on its card.
        format_version: only a saved model has one. Without it, a setting that nothing reads is refused.
    """

    model_type = "cxrmate"
    sub_configs = {"vision_config": CXRMateVisionConfig, "text_config": AutoConfig}

    def __init__(
        self,
        vision_config: CXRMateVisionConfig | dict[str, Any] | None = None,
        text_config: PreTrainedConfig | dict[str, Any] | None = None,
        image_positions: str = "shared",
        finding_labels: Sequence[str] = (),
        finding_loss_weight: float = 1.0,
        context: Sequence[str] = (),
        tie_word_embeddings: bool | None = None,
        head_bias: bool = False,
        bos_token_id: int = 1,
        eos_token_id: int = 2,
        sep_token_id: int = 3,
        pad_token_id: int = 4,
        finding_token_id: int = 5,
        no_findings_token_id: int = 6,
        no_impression_token_id: int = 7,
        image_token_id: int = 8,
        indication_token_id: int = 9,
        prior_report_token_id: int = 10,
        prior_image_token_id: int = 11,
        num_special_tokens: int = 12,
        special_token_ids: Sequence[int] = (),
        blank_token_ids: Sequence[int] = (),
        fine_tuning: dict[str, Any] | None = None,
        training_data: Sequence[str] = (),
        weights_license: str | None = None,
        weights_notice: str | None = None,
        format_version: int | None = None,
        **kwargs: Any,
    ) -> None:
        if (format_version or 0) > FORMAT_VERSION:
            raise ValueError(f"this model has format {format_version}, which needs a newer release of cxrmate")
        if image_positions not in IMAGE_POSITIONS:
            raise ValueError(f"image_positions must be one of {IMAGE_POSITIONS}, not {image_positions!r}")
        if isinstance(context, str) or not set(context) <= set(CONTEXTS):
            raise ValueError(f"context must be a list from {CONTEXTS}, not {context!r}")
        if isinstance(finding_labels, str) or len(set(finding_labels)) < len(finding_labels):
            raise ValueError(f"finding_labels must be a list of distinct names, not {finding_labels!r}")
        is_new = format_version is None
        if is_new:
            _refuse_unread("CXRMateConfig", kwargs, PreTrainedConfig(auto_map={}, use_cache=True), self.model_type)
        self.vision_config: Any = _vision_config(vision_config or {}, is_new)
        self.text_config: Any = _text_config(text_config or {}, is_new)
        if tie_word_embeddings is None or format_version == 1:  # format 1 never tied them, whatever it said
            tie_word_embeddings = format_version != 1 and getattr(self.text_config, "tie_word_embeddings", False)
        self.tie_word_embeddings = self.text_config.tie_word_embeddings = tie_word_embeddings
        self.head_bias = head_bias
        self.image_positions = image_positions
        self.finding_labels = list(finding_labels)
        self.finding_loss_weight = finding_loss_weight
        self.context = list(context)
        self.bos_token_id = bos_token_id
        self.eos_token_id = eos_token_id
        self.sep_token_id = sep_token_id
        self.pad_token_id = pad_token_id
        self.finding_token_id = finding_token_id
        self.no_findings_token_id = no_findings_token_id
        self.no_impression_token_id = no_impression_token_id
        self.image_token_id = image_token_id
        self.indication_token_id = indication_token_id
        self.prior_report_token_id = prior_report_token_id
        self.prior_image_token_id = prior_image_token_id
        self.num_special_tokens = num_special_tokens
        self.special_token_ids = list(special_token_ids)
        self.blank_token_ids = list(blank_token_ids)
        self.fine_tuning = fine_tuning or {}
        self.training_data = list(training_data)
        self.weights_license = weights_license
        self.weights_notice = weights_notice
        self.format_version = FORMAT_VERSION
        super().__init__(**{**kwargs, "auto_map": dict(AUTO_MAP)})

    @property
    def sequence_limit(self) -> int:
        """The most tokens of a prompt and its report. Our mask takes a sliding window's place, so they must fit one."""
        limit = self.text_config.max_position_embeddings
        return min(limit, getattr(self.text_config, "sliding_window", None) or limit)

    @property
    def report_limit(self) -> int:
        """A report's tokens, by default."""
        return min(PAPER_REPORT_TOKENS, self.sequence_limit // 2)

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """The model calls this as it saves itself."""
        save_code(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)


def _vision_config(settings: Any, is_new: bool) -> PreTrainedConfig:
    if isinstance(settings, PreTrainedConfig):
        return settings
    if is_new:
        _refuse_unread("vision_config", settings, CXRMateVisionConfig(), CXRMateVisionConfig.model_type)
    return CXRMateVisionConfig(**settings)


def _text_config(settings: Any, is_new: bool) -> PreTrainedConfig:
    if isinstance(settings, PreTrainedConfig):
        return settings
    kind = settings.get("model_type", "llama")
    if kind not in CONFIG_MAPPING:
        raise ValueError(f"text_config: this release of transformers has no model_type {kind!r}")
    if is_new:
        _refuse_unread("text_config", settings, CONFIG_MAPPING[kind](), kind)
    return CONFIG_MAPPING[kind](**{**(PAPER_DECODER if kind == "llama" and is_new else {}), **settings})


def _refuse_unread(name: str, settings: dict[str, Any], defaults: PreTrainedConfig, model_type: str) -> None:
    """transformers keeps any key, so a misspelt one would leave its default in force."""
    if settings.get("model_type", model_type) != model_type:
        raise ValueError(f"{name} has the model_type {model_type!r}, not {settings['model_type']!r}")
    known = {*defaults.to_dict(), *defaults.attribute_map, *RENAMED_KEYS}
    if unknown := sorted(settings.keys() - known):
        raise ValueError(f"{name} has no setting {', '.join(unknown)}")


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
