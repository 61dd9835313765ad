"""The authors' checkpoint to a model of ours. None of its code is run."""

import sys
from pathlib import Path
from typing import Any

from cxrmate.configuration_cxrmate import IMAGE_POSITIONS
from cxrmate.data.manifest import read_manifest
from cxrmate.data.vocabulary import wrap_tokenizer
from cxrmate.files.folders import new_folder
from cxrmate.files.libraries import choose_device
from cxrmate.modeling_cxrmate import CXRMateForConditionalGeneration

from .building import configure, make_processor
from .locating import AUTHORS_FILES, locate, read_json
from .positions import plain_text_check, scheme_on_studies
from .saving import save
from .scheme_in_code import scheme_in_code
from .warm_start import uniformer_settings
from .weights import fill, read_tensors

PREFIXES = {  # ours, and the authors'
    "model.encoder.backbone.": "encoder.uniformer.",
    "model.encoder.": "encoder.projection_head.",
    "model.language_model.": "decoder.model.",
    "model.source_embeddings.": "token_type_embeddings.",
    "lm_head.": "decoder.lm_head.",
}
# The rest of their config is unused ViT fields and old generation defaults.
DECODER_SETTINGS = (
    *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads"),
    *("max_position_embeddings", "rms_norm_eps", "hidden_act", "rope_theta", "rope_parameters"),
)
FIXED_SETTINGS = {"model_type": "llama", "img_token_id": 0, "section_ids": [1, 2], "rope_scaling": None}
NOTICE = (
    "Converted from CXRMate-RRG24 by Nicolson, Liu, Dowling, Nguyen and Koopman (CSIRO), released under Apache-2.0."
)


def convert(
    source: str | Path, output: str | Path, image_positions: str | None = None, studies: str | Path | None = None
) -> None:
    """`source` is a folder or a Hub id. It says which position scheme it took and why, and prints a check.

    Without `image_positions`, the scheme is measured on `studies`, a manifest or a prepared data set like the model's
    training data; else it is the one in the checkpoint's code; else "shared".
    """
    with new_folder(Path(output)) as draft:
        folder = locate(source, AUTHORS_FILES)
        model, processor = _read(folder)
        model.to(choose_device(None))
        scheme, reason = (
            (image_positions, "as asked") if image_positions else _scheme(model, processor, folder, studies)
        )
        if scheme not in IMAGE_POSITIONS:
            raise ValueError(f"image_positions must be one of {IMAGE_POSITIONS}, not {scheme!r}")
        model.config.image_positions = scheme
        print(f"image positions: {scheme}, {reason}", file=sys.stderr)
        print(f"loss on plain report text: {plain_text_check(model, processor)}", file=sys.stderr)
        save(model, processor, draft)


def _scheme(model: Any, processor: Any, folder: Path, studies: str | Path | None) -> tuple[str, str]:
    if studies:
        scheme, figures = scheme_on_studies(model, processor, read_manifest(studies))
        if scheme:
            return scheme, f"since {figures}"
        print(f"the studies do not settle the image positions: {figures}", file=sys.stderr)
    if found := scheme_in_code(folder):
        return found[0], f"as in the checkpoint's own code ({found[1]})"
    return "shared", "the default, since the checkpoint's code does not show it; cxrmate convert --studies measures it"


def published_name(name: str) -> str:
    ours = next(prefix for prefix in PREFIXES if name.startswith(prefix))
    return PREFIXES[ours] + name.removeprefix(ours)


def _read(folder: Path) -> tuple[Any, Any]:
    config = read_json(folder / "config.json")
    encoder, decoder = config.get("encoder"), config.get("decoder")
    if not (isinstance(encoder, dict) and isinstance(decoder, dict)):
        raise ValueError(f"{folder}: not the authors' layout; its config.json has no encoder and decoder")
    for name, value in FIXED_SETTINGS.items():
        if decoder.get(name, value) != value:
            raise ValueError(f"{folder}: not CXRMate-RRG24; its decoder's {name} is {decoder[name]}, not {value}")
    tokenizer = wrap_tokenizer(read_json(folder / "tokenizer.json"))
    model = CXRMateForConditionalGeneration(
        configure(
            tokenizer,
            vision_config=uniformer_settings(encoder, folder),
            text_config={name: decoder[name] for name in DECODER_SETTINGS if name in decoder},
            weights_license="apache-2.0",
            weights_notice=NOTICE,
        )
    ).eval()
    fill(model, read_tensors(folder), published_name, folder)
    statistics = {name: encoder[name] for name in ("image_mean", "image_std") if name in encoder}
    return model, make_processor(model, tokenizer, **statistics)
