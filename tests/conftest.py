import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from cxrmate.data.vocabulary import train_vocabulary
from cxrmate.hub.building import build
from cxrmate.hub.example import example_radiograph
from cxrmate.image_reading_cxrmate import read_image

REPORTS = [
    ("The heart is enlarged. No effusion.", "Cardiomegaly."),
    ("The lungs are clear.", "No acute disease."),
    ("A small left pleural effusion is present.", "Left effusion."),
    ("There is a nodule of <5 mm in the right apex.", "Nódulo."),
]
TINY_ENCODER = {"image_size": 64, "depths": [1, 1, 1, 1], "widths": [8, 16, 16, 32], "head_dim": 8, "drop_path_rate": 0}
TINY_DECODER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}


@pytest.fixture(scope="session")
def reports():
    return REPORTS


@pytest.fixture(scope="session")
def make_image():
    """A smooth grey picture, another for each seed."""

    def make(seed, size=(80, 96)):
        coarse = np.random.default_rng(seed).integers(0, 256, (6, 5), dtype=np.uint8)
        return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)

    return make


@pytest.fixture(scope="session")
def make_chest(make_image):
    """A real chest X-ray under another smooth shadow for each seed. Unlike `make_image`'s, it passes the check."""
    chest = read_image(example_radiograph()).reduce(4)
    return lambda seed, size=(80, 96): Image.blend(chest.resize(size), make_image(seed, size), 0.3)


@pytest.fixture(scope="session")
def make_model():
    """A tiny model and its processor. `lively` weights write varied, image-dependent text and end their sections."""
    tokenizer = train_vocabulary([text for report in REPORTS for text in report] * 2, 400)

    def make(seed=0, lively=True, vision_config=None, text_config=None, **settings):
        torch.manual_seed(seed)
        vision_config, text_config = vision_config or TINY_ENCODER, {**TINY_DECODER, **(text_config or {})}
        model, processor = build(tokenizer, vision_config=vision_config, text_config=text_config, **settings)
        if lively:
            for name, tensor in model.state_dict().items():
                if tensor.ndim > 1 and tensor.is_floating_point():
                    tensor.normal_(std=1 if "embed_tokens" in name else 1.5 * tensor[0].numel() ** -0.5)
                elif tensor.is_floating_point():
                    tensor.add_(0.2 * torch.rand_like(tensor))
            model.lm_head.weight.data[[model.config.sep_token_id, model.config.eos_token_id]] *= 3
        return model, processor

    return make


@pytest.fixture(scope="session")
def tiny_model_folder(make_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "model"
    model, processor = make_model()
    model.generation_config.max_new_tokens = 24
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_manifest(tmp_path_factory):
    """So many training studies and four for validation, of one or two of `make_picture`'s images."""

    def make(make_picture, training):
        folder, lines = tmp_path_factory.mktemp("studies"), []
        for index in range(training + 4):
            names = [f"{index}-{view}.png" for view in range(1 + index % 2)]
            for view, name in enumerate(names):
                make_picture(10 * index + view).save(folder / name)
            findings, impression = REPORTS[index % len(REPORTS)]
            row = {"study_id": str(index), "images": names, "findings": findings, "impression": impression}
            lines.append(json.dumps({**row, "split": "train" if index < training else "validation"}))
        (folder / "studies.jsonl").write_text("\n".join(lines))
        return folder / "studies.jsonl"

    return make


@pytest.fixture(scope="session")
def tiny_manifest(make_manifest, make_chest):
    return make_manifest(make_chest, 8)


@pytest.fixture(scope="session")
def real_data():
    if "CXRMATE_DATA" not in os.environ:
        pytest.skip("CXRMATE_DATA is not set")
    return Path(os.environ["CXRMATE_DATA"])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param
