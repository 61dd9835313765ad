"""What users stored with format 1 opens whole, with the results that it gave then."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import cxrmate
from cxrmate import labs
from cxrmate.cli.main import main
from cxrmate.data.manifest import read_manifest

STORED = Path(__file__).with_name("format-1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def test_a_prepared_data_set():
    studies = read_manifest(STORED / "prepared")
    assert [(s.study_id, len(s.images), s.findings, s.impression, s.split) for s in studies] == [
        (row["study_id"], len(row["images"]), row["findings"], row["impression"], row["split"])
        for row in EXPECTED["studies"]
    ]


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model(tmp_path, saved_again):
    model, processor = cxrmate.load(STORED / "model", "cpu")
    if saved_again:
        model.save_pretrained(tmp_path)
        processor.save_pretrained(tmp_path)
        model, processor = cxrmate.load(tmp_path, "cpu")
    inputs = processor(images=[study.images for study in read_manifest(STORED / "prepared")])
    assert model.generate(**inputs).tolist() == EXPECTED["tokens"]
    torch.testing.assert_close(model(**inputs).logits[:, -1, :20], torch.tensor(EXPECTED["logits"]), atol=1e-4, rtol=0)


def test_a_report_file_is_scored_and_an_unfinished_one_is_finished(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    assert main(["evaluate", "reports.jsonl", "prepared", "--metrics", "rouge-l", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"]["rouge-l"]["score"] == 0  # the weights are random

    lines = Path("reports.jsonl").read_text().splitlines(keepends=True)
    Path("reports.jsonl").write_text(lines[0])
    command = ["generate", "prepared", "--model", "model", "--output", "reports.jsonl"]
    assert main(command) == 3  # its pictures are not chests, so those without a report are now refused
    assert main([*command, "--any-image"]) == 0
    finished = Path("reports.jsonl").read_text().splitlines(keepends=True)
    assert finished[0] == lines[0]
    assert all(json.loads(old).items() <= json.loads(new).items() for old, new in zip(lines, finished, strict=True))


@pytest.mark.parametrize("folder", ["labs-ranker", "labs-crf"])
def test_a_labs_model(folder):
    pairs = labs.load(STORED / folder).extract(EXPECTED["note"])
    assert [[*pair.exam, *pair.result] for pair in pairs] == EXPECTED[folder] != []
