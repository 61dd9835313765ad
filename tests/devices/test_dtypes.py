import json

import pytest
import torch

import cxrmate
from cxrmate.cli.main import main
from cxrmate.files import libraries
from cxrmate.inference import job
from cxrmate.trainer import sft


@pytest.fixture
def hardware(monkeypatch):
    def give(is_fast):
        libraries._warn_of_emulation.cache_clear()
        monkeypatch.setattr(libraries, "has_fast_bfloat16", lambda _: is_fast)

    return give


@pytest.mark.parametrize(("is_fast", "chosen"), [(True, "bfloat16"), (False, "float32")])
def test_auto_is_what_the_hardware_has_and_records_name_it(
    hardware, manifest, tiny_model_folder, tmp_path, caplog, is_fast, chosen
):
    hardware(is_fast)
    assert cxrmate.load(tiny_model_folder, "cpu", "auto")[0].dtype == getattr(torch, chosen)
    output = tmp_path / "out.jsonl"
    arguments = ["generate", manifest, "--model", tiny_model_folder, "--any-image", "--max-new-tokens", 2, "-o", output]
    for dtype in ("auto", chosen):  # the second run finds the file to be its own
        assert main([*map(str, arguments), "--device", "cpu", "--dtype", dtype]) == 0
    records = map(json.loads, output.read_text().splitlines())
    assert {record["settings"].get("dtype", "float32") for record in records} == {chosen}
    assert not caplog.messages


def test_slow_bfloat16_is_named_once_and_before_the_model_loads(
    hardware, manifest, tiny_model_folder, caplog, monkeypatch
):
    hardware(False)
    said = []
    monkeypatch.setattr(job, "load", lambda *given: said.extend(caplog.messages) or cxrmate.load(*given))
    arguments = ["generate", manifest, "--model", tiny_model_folder, "--any-image", "--max-new-tokens", 2]
    assert main([*map(str, arguments), "--device", "cpu", "--dtype", "bfloat16"]) == 0
    assert said == caplog.messages
    assert ["slower than float32" in message for message in said] == [True]


def test_a_trainer_says_so_too(hardware, train, caplog):
    hardware(False)
    train(sft, "cpu", bf16=True, max_steps=1)
    assert sum("slower than float32" in message for message in caplog.messages) == 1
