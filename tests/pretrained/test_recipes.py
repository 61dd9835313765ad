"""The larger runs' files are at least read as they are meant."""

from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file

from cxrmate.trainer import parsing
from cxrmate.trainer.arguments import SFTArguments


@pytest.mark.parametrize(("name", "kind"), [("multi_gpu", "MULTI_GPU"), ("fsdp", "FSDP")])
def test_accelerate_reads_the_launchers(name, kind):
    config = load_config_from_file(str(Path(parsing.__file__).with_name("launchers") / f"{name}.yaml"))
    assert (config.distributed_type, config.num_processes) == (kind, 8)


@pytest.mark.parametrize("recipe", ["cxrmate-2-shape", "pretrained-sft"])
def test_a_recipe_trains_with_tiny_parts_in_its_own_parts_place(recipe, train, parts, tmp_path):
    sources = {name: parts[name] for name in ("encoder_weights", "decoder_weights")}
    args = parsing.parse(SFTArguments, ["--config", recipe, "--dataset", "x"])
    small = args.architecture | {"vision_config": {"pooled_grid": 2}}
    train(tmp_path, config=recipe, **sources, architecture=small, dataloader_num_workers=0, bf16=False, max_steps=1)
    assert (tmp_path / ("adapter_model.safetensors" if args.use_peft else "model.safetensors")).is_file()
