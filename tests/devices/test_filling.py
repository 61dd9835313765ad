import threading
from types import SimpleNamespace

import pytest
import torch

import cxrmate
from cxrmate import CXRMateConfig
from cxrmate.encoders import packed
from cxrmate.encoders.packed import Replay
from cxrmate.files.libraries import EXPERIMENTAL_VARIABLE, is_experimenting
from cxrmate.inference import batching, filling
from cxrmate.inference.reporter import Reporter
from cxrmate.trainer import rl, sft

GIB = 2**30


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_experimental_code_changes_no_report_and_no_loss(manifest, tiny_model_folder, train, monkeypatch):
    """Lanes, the batch from memory, the encoder's graphs, and both kinds of compiling."""

    def results(switch):
        monkeypatch.setenv(EXPERIMENTAL_VARIABLE, switch)
        runs = (cxrmate.generate(manifest, tiny_model_folder, any_image=True, batch_size=size) for size in (3, None))
        reports = [(record["findings"], record["impression"]) for run in runs for record in run]
        logs = train(sft, "cuda", f"sft-{switch}"), train(rl, "cuda", f"rl-{switch}", reward="chrf", max_steps=1)
        return reports, [entry["loss"] for log in logs for entry in log if "loss" in entry]

    monkeypatch.setattr(filling, "LEAST_COMPILED_IMAGES", 1)
    monkeypatch.setattr("cxrmate.encoders.encoder.GPU_CHUNK_PIXELS", 4 * 64 * 64)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        (reports, losses), (expected_reports, expected_losses) = results("1"), results("0")
    assert reports == expected_reports
    assert losses == pytest.approx(expected_losses, rel=1e-2)


def test_only_the_variable_and_a_gpu_switch_it_on(monkeypatch):
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    monkeypatch.delenv(EXPERIMENTAL_VARIABLE, raising=False)
    assert (is_experimenting(gpu), filling.default_batch_size(gpu, {}, "float32")) == (False, 32)
    monkeypatch.setenv(EXPERIMENTAL_VARIABLE, "1")
    assert (is_experimenting(cpu), is_experimenting(gpu)) == (False, True)


def test_a_batch_fits_the_memory_and_the_model(tiny_model_folder, monkeypatch):
    paper, large = CXRMateConfig(), CXRMateConfig(text_config={"num_hidden_layers": 32, "hidden_size": 3072})
    assert [filling.batch_size_in(size * GIB, paper, "bfloat16") for size in (8, 24, 80, 141)] == [16, 64, 128, 128]
    assert filling.batch_size_in(24 * GIB, paper, torch.float32) == 32
    assert [filling.batch_size_in(size * GIB, large, "bfloat16") for size in (1, 80)] == [1, 8]
    monkeypatch.setenv(EXPERIMENTAL_VARIABLE, "1")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=24 * GIB))
    assert filling.default_batch_size(torch.device("cuda"), paper.to_dict(), "bfloat16") == 64


def test_lanes_write_the_same_records_and_pass_a_slow_batch(manifest, tiny_model_folder, monkeypatch):
    model = cxrmate.load(tiny_model_folder, "cpu")
    expected = list(cxrmate.generate(manifest, model, any_image=True, batch_size=3))
    records, ended, passed = Reporter.records, [], threading.Event()

    def held_back(reporter, batch):
        if batch[0].study.study_id == "0":
            assert passed.wait(60)
        written = records(reporter, batch)
        ended.append(reporter.model)
        if len(ended) == 3:
            passed.set()
        return written

    monkeypatch.setattr(Reporter, "records", held_back)
    monkeypatch.setattr(batching, "has_lanes", lambda _: True)
    monkeypatch.setattr(batching, "batches_ahead", lambda _: 1)
    assert list(cxrmate.generate(manifest, model, any_image=True, batch_size=3)) == expected
    first, second = set(ended)
    assert first.lm_head is not second.lm_head and first.lm_head.weight is second.lm_head.weight


def test_a_replayed_encoder_pads_to_few_shapes_and_keeps_each_result(make_model, monkeypatch):
    def capture(function, sharing):
        result = function()
        return SimpleNamespace(replay=lambda: result.copy_(function())), result

    monkeypatch.setattr(packed, "capture", capture)
    backbone, pixels = make_model()[0].model.encoder.backbone, torch.randn(8, 3, 64, 64)
    with torch.no_grad():
        run = backbone.pack(torch.float32)
        results = [run._replayed(pixels[-count:], 8, Replay.GRAPHS) for count in range(1, 9)]
        for result in results:
            torch.testing.assert_close(result, backbone(pixels)[-len(result) :], atol=1e-4, rtol=1e-4)
    assert [shape[0] for shape, _ in run.graphs] == [1, 2, 4, 8]
