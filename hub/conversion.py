"""The authors' checkpoint to a model of ours. None of its code is run."""

import sys
from pathlib import Path
from typing import Any

from cxrmate.data.manifest import read_manifest
from cxrmate.data.vocabulary import wrap_tokenizer
from cxrmate.files.folders import new_folder
from cxrmate.files.libraries import choose_device
from cxrmate.modeling_cxrmate import CXRMateForConditionalGeneration

from .building import configure, make_processor
from .locating import locate, read_json
from .positions import measure
from .saving import save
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
    """`source` is a folder or a Hub id. Without `image_positions`, it is measured and the evidence printed.

    `studies`, a manifest or a prepared data set like the model's training data, gives stronger evidence.
    """
    with new_folder(Path(output)) as draft:
        folder = locate(source)
        model, processor = _read(folder, image_positions or "shared")
        if image_positions is None:
            scheme, evidence = measure(
                model.to(choose_device(None)), processor, read_manifest(studies) if studies else None
            ).verdict()
            print(f"image positions: {evidence}", file=sys.stderr)
            if scheme is None:
                raise ValueError(
                    f"{source}: its behaviour does not clearly show its image position scheme; run cxrmate convert "
                    "with --image-positions shared or sequential, or measure it on real reports with --studies"
                )
            print(f"image positions: chose {scheme}", file=sys.stderr)
            model.config.image_positions = scheme
        save(model, processor, draft)


def published_name(name: str) -> str:
    ours = next(prefix for prefix in PREFIXES if name.startswith(prefix))
    return PREFIXES[ours] + name.removeprefix(ours)


def _read(folder: Path, image_positions: str) -> tuple[Any, Any]:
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
            image_positions=image_positions,
            weights_license="apache-2.0",
            weights_notice=NOTICE,
        )
    ).eval()
    fill(model, read_tensors(folder), published_name, folder)
    statistics = {name: encoder[name] for name in ("image_mean", "image_std") if name in encoder}
    return model, make_processor(model, tokenizer, **statistics)
