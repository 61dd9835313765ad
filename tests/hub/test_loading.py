import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

import cxrmate
from cxrmate.cli.main import main
from cxrmate.hub.loading import model_identity
from cxrmate.hub.locating import BUNDLED


@pytest.fixture
def folder(tiny_model_folder, tmp_path):
    return shutil.copytree(tiny_model_folder, tmp_path / "copy")


def test_the_demo_writes_both_sections_with_the_bundled_model(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr()
    assert all(word in printed.out.lower() for word in ("findings", "impression", "openi-small"))
    assert "XXXX" not in printed.out
    assert "demonstration" in printed.err
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) <= 35e6


def test_loading_runs_no_code_from_the_folder(folder, tiny_model_folder):
    for file in folder.glob("*.py"):
        file.write_text("raise SystemExit('the folder ran its code')")
    assert isinstance(cxrmate.load(folder)[0], cxrmate.CXRMateForConditionalGeneration)
    assert model_identity(folder) == model_identity(tiny_model_folder)


def test_incomplete_weights_are_refused(folder, tiny_model_folder):
    tensors = load_file(tiny_model_folder / "model.safetensors")
    del tensors["lm_head.weight"]
    save_file(tensors, folder / "model.safetensors")
    assert model_identity(folder) != model_identity(tiny_model_folder)
    with pytest.raises(ValueError, match=r"missing keys: \['lm_head.weight'\]"):
        cxrmate.load(folder)
    (folder / "model.safetensors").write_bytes((tiny_model_folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        cxrmate.load(folder)


def test_what_is_not_a_model_is_named(tmp_path):
    with pytest.raises(ValueError, match="no such model"):
        cxrmate.load("openi-smal")
    with pytest.raises(ValueError, match=r"no config\.json"):
        cxrmate.load(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match="a bert model"):
        cxrmate.load(tmp_path)
    with pytest.raises(ValueError, match="cannot use the device cuda:99"):
        cxrmate.load(device="cuda:99")
