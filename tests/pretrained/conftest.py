import json

import pytest
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

from cxrmate.trainer import sft

PADDING_ROWS = 7
TEXT_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}
LLAMA_SIZES = {"intermediate_size": 48, "num_key_value_heads": 2, "max_position_embeddings": 128}
VISION_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}


@pytest.fixture(scope="session")
def language_model(reports, tmp_path_factory):
    """Saves a tiny language model, whose embeddings have more rows than its tokenizer has tokens."""
    trained = ByteLevelBPETokenizer()
    texts = [text for report in reports for text in report] * 2
    trained.train_from_iterator(texts, 400, special_tokens=["<|end|>", "<|user|>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(trained.to_str()), eos_token="<|end|>")

    def save(kind="llama", **settings):
        torch.manual_seed(0)
        folder = tmp_path_factory.mktemp(kind)
        sizes = TEXT_SIZES | (LLAMA_SIZES if kind != "bloom" else {})
        ids = {"vocab_size": len(tokenizer) + PADDING_ROWS, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes | ids | settings))
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):
                parameter.data.normal_(std=0.3)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def vision_model(tmp_path_factory):
    def save(kind="dinov2", preprocessing=None, auto=AutoModel, **settings):
        torch.manual_seed(0)
        folder, sizes = tmp_path_factory.mktemp(kind), VISION_SIZES | {"intermediate_size": 32} | settings
        if kind in ("siglip", "clip"):
            sizes = {"vision_config": sizes, "text_config": TEXT_SIZES | {"intermediate_size": 8}}
        auto.from_config(AutoConfig.for_model(kind, **sizes)).save_pretrained(folder)
        own = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing or own))
        return folder

    return save


@pytest.fixture(scope="session")
def parts(language_model, vision_model):
    """The arguments for a new model of pretrained parts, with a finding head and context."""
    return {
        "encoder_weights": vision_model(),
        "decoder_weights": language_model(tie_word_embeddings=True),
        "architecture": {
            "vision_config": {"pooled_grid": 2},
            "context": ["indication", "prior"],
            "finding_labels": ["Cardiomegaly", "Pleural Effusion"],
        },
    }


@pytest.fixture(scope="session")
def train(tiny_manifest):
    """Runs a trainer's command for a few steps, and gives its folder."""

    def run(folder, stage=sft, **overrides):
        values = {"dataset": tiny_manifest, "output_dir": folder, "max_steps": 2, "learning_rate": 0.01}
        values |= {"per_device_train_batch_size": 4, "disable_tqdm": True, "use_cpu": True, "eval_strategy": "no"}
        values |= {"max_new_tokens": 8, "lr_scheduler_type": "constant", **overrides}
        words = []
        for name, value in values.items():
            value = json.dumps(value) if isinstance(value, dict) else value
            words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
        stage.main(words)
        return folder

    return run
