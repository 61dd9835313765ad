import json
import shutil
import tarfile
from argparse import Namespace

import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError

from cxrmate.cli.main import main
from cxrmate.metrics import check, load_metric, radgraph_archive
from cxrmate.metrics import weights as weights_module

FILES = [("chexbert-f1", "chexbert.pth"), ("radgraph-f1", "radgraph-xl.tar.gz")]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A folder that stands in for the Hub, on a machine with no weights."""

    def download(repository, filename):
        if not (tmp_path / filename).exists():
            raise LocalEntryNotFoundError("offline")
        return str(tmp_path / filename)

    monkeypatch.setattr(weights_module, "hf_hub_download", download)
    monkeypatch.setattr(radgraph_archive, "CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("CXRMATE_WEIGHTS", raising=False)
    return tmp_path


@pytest.mark.parametrize(("name", "filename"), FILES)
def test_missing_weights_are_named_with_the_way_to_get_them(name, filename, hub):
    for folder in (None, hub):
        with pytest.raises(FileNotFoundError, match=f"hf download StanfordAIMI/RRG_scorers {filename}"):
            load_metric(name, weights=folder)


@pytest.mark.parametrize(("name", "filename"), FILES)
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"\x1f\x8b\x08\x00cut short"])
def test_damaged_weights_are_named(name, filename, content, hub):
    (hub / filename).write_bytes(content)
    with pytest.raises(ValueError, match=f"{filename}.*download it again"):
        load_metric(name)


def test_a_checkpoint_with_other_objects_is_not_unpickled(tmp_path):
    torch.save({"model_state_dict": Namespace()}, tmp_path / "chexbert.pth")
    with pytest.raises(ValueError, match="more than tensors"):
        load_metric("chexbert-f1", weights=tmp_path)


def test_a_checkpoint_that_lacks_a_weight_is_refused(weights, tmp_path):
    shutil.copytree(weights / "bert-base-uncased", tmp_path / "bert-base-uncased")
    checkpoint = torch.load(weights / "chexbert.pth")
    del checkpoint["model_state_dict"]["module.linear_heads.13.bias"]
    torch.save(checkpoint, tmp_path / "chexbert.pth")
    with pytest.raises(ValueError, match=r"do not fit.*13\.bias"):
        load_metric("chexbert-f1", weights=tmp_path)


def test_a_downloaded_archive_with_position_ids_equals_the_unpacked_one(weights, hub, reports):
    folder = shutil.copytree(weights / "radgraph-xl", hub / "source")
    state = torch.load(folder / "weights.th")
    state[f"{radgraph_archive.ENCODER_PREFIX}embeddings.position_ids"] = torch.arange(512)[None]
    torch.save(state, folder / "weights.th")
    with tarfile.open(hub / "radgraph-xl.tar.gz", "w:gz") as archive:
        archive.add(folder, ".")
    packed, unpacked = load_metric("radgraph-f1"), load_metric("radgraph-f1", weights=weights)
    assert packed.read(reports) == unpacked.read(reports)
    assert packed.signature != unpacked.signature


def test_bfloat16_stays_near_float32_and_says_so(weights, reports):
    exact, fast = (
        load_metric("radgraph-simple-f1", weights=weights, dtype=each) for each in ("float32", torch.bfloat16)
    )
    assert fast.score(reports[1:], reports[:-1]) == pytest.approx(exact.score(reports[1:], reports[:-1]), abs=0.03)
    assert "dtype:bfloat16" in fast.signature


def test_a_training_steps_autocast_changes_no_reward(weights, reports):
    with torch.autocast("cpu", torch.bfloat16):
        inside = load_metric("radgraph-f1", weights=weights).read(reports)
    assert inside == load_metric("radgraph-f1", weights=weights).read(reports)


def test_evaluate_finds_the_weights_and_prints_only_its_result(weights, reports, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CXRMATE_WEIGHTS", str(weights))
    for name, texts in (("ours", reports[:12]), ("theirs", reports[12:])):
        rows = [json.dumps({"study_id": at, "findings": text}) for at, text in enumerate(texts)]
        (tmp_path / name).write_text("\n".join(rows))
    names = ["radgraph-f1", "chexbert-macro-f1"]
    assert main(["evaluate", f"{tmp_path}/ours", f"{tmp_path}/theirs", "--json", "--metrics", ",".join(names)]) == 0
    found = json.loads(capsys.readouterr().out)["findings"]
    for name in names:
        assert found[name]["score"] == pytest.approx(load_metric(name).score(reports[:12], reports[12:]))


def test_the_check_fails_on_stand_ins(weights, capsys):
    assert main(["check-metrics", "--weights", str(weights)]) == 1
    printed = capsys.readouterr().out
    assert "FAILED CheXbert" in printed and "FAILED radgraph-f1" in printed


def test_the_check_passes_on_the_scores_that_it_expects(weights, capsys, monkeypatch):
    predictions, references = check.readme_pairs()
    assert len(predictions) == len(references) == 2
    score = load_metric("radgraph-f1", weights=weights).score(predictions, references)
    monkeypatch.setattr(check, "RADGRAPH_SCORES", {"radgraph-f1": score})
    assert main(["check-metrics", "--only", "radgraph", "--weights", str(weights)]) == 0
    assert capsys.readouterr().out.startswith("ok")
