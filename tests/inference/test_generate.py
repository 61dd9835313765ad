import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import cxrmate
from cxrmate.cli.main import main
from cxrmate.data.study import Study
from cxrmate.inference.batching import in_order, make_batches
from cxrmate.inference.formatting import format_record

from ..images.dicom_files import dicom


@pytest.fixture(scope="module")
def pair(tiny_model_folder):
    return cxrmate.load(tiny_model_folder, "cpu")


def test_each_study_gets_the_report_that_it_gets_alone(pair, tiny_manifest):
    model, processor = pair
    records = list(cxrmate.generate(tiny_manifest, pair, batch_size=3, max_new_tokens=6))
    assert [record["study_id"] for record in records] == list(map(str, range(12)))
    assert len({record["findings"] for record in records}) > 6
    for record in records:
        (alone,) = processor.decode_reports(model.generate(**processor(images=[record["images"]]), max_new_tokens=6))
        assert alone.items() <= record.items()


def test_python_the_file_and_standard_output_agree(run, folder, tiny_model_folder, capsys):
    status, records = run(folder)
    assert status == 0
    assert records[0]["model"] == str(tiny_model_folder)
    assert list(cxrmate.generate([folder], tiny_model_folder, max_new_tokens=4)) == records
    arguments = ["generate", str(folder), "--model", str(tiny_model_folder), "--max-new-tokens", "4"]
    assert main([*arguments, "--json"]) == 0
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == records
    assert main(arguments) == 0
    assert capsys.readouterr().out == "".join(format_record(record) + "\n\n" for record in records)


def test_a_section_that_was_not_asked_for_is_null(pair, folder):
    record = next(cxrmate.generate(folder / "1.png", pair, sections="impression", max_new_tokens=4))
    assert record["findings"] is None
    assert record["impression"]
    assert "Findings" not in format_record(record)


def test_bad_studies_cost_no_other(run, folder, make_chest, capsys):
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:300])
    for patient in ("SECRET1", "SECRET2"):
        (folder / patient[-1]).write_bytes(dicom(np.asarray(make_chest(1)), PatientID=patient))
    make_chest(1).crop((0, 0, 400, 96)).save(folder / "edge.png")
    causes = {
        "truncated": ["0.png", "cut.png"],
        "No such file": ["gone.png"],
        "different patients": ["1", "2"],
        "no image": [],
        "limit of": [f"{number}.gone" for number in range(999)],
        "centre of the image": ["edge.png"],
        "null byte": ["a\0.png"],
    }
    rows = [{"study_id": name, "images": images} for name, images in {**causes, "good": ["1.png"]}.items()]
    (folder / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, (*bad, good) = run(folder / "m.jsonl")
    assert status == 3
    assert [record["study_id"] in record["error"] and "findings" not in record for record in bad] == [True] * len(
        causes
    )
    assert good["findings"] == run(folder / "1.png", output="alone.jsonl")[1][0]["findings"]
    assert "SECRET" not in json.dumps(bad) + capsys.readouterr().err


def test_a_batch_that_runs_out_of_memory_is_split(pair, folder, monkeypatch):
    expected = list(cxrmate.generate(folder, pair, max_new_tokens=3))
    generate = pair[0].generate

    def small_memory(input_ids, **arguments):
        if len(input_ids) > 3:
            raise torch.OutOfMemoryError("out of memory")
        return generate(input_ids, **arguments)

    monkeypatch.setattr(pair[0], "generate", small_memory)
    assert list(cxrmate.generate(folder, pair, max_new_tokens=3)) == expected


def test_it_streams(pair, folder):
    records = cxrmate.generate(folder, pair, batch_size=1, workers=1, max_new_tokens=2)
    assert "findings" in next(records)
    (folder / "9.png").unlink()
    assert "error" in list(records)[-1]


@pytest.mark.parametrize("options", [{"sections": "all"}, {"num_beams": 0}, {"batch_size": 0}, {"group": "guess"}])
def test_bad_arguments_raise_at_the_call(pair, folder, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cxrmate.generate(folder, pair, **options)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), max_size=80), st.integers(1, 9))
def test_batches_hold_every_study_once_and_are_bounded(counts, size):
    studies = [Study(str(place), ("x",) * count) for place, count in enumerate(counts)]
    batches = list(make_batches(studies, range(len(studies)), size))
    assert list(in_order({place: place for place in batch} for batch in batches)) == list(range(len(studies)))
    assert sum(map(len, batches)) == len(studies)
    assert all(len(b) == 1 or (len(b) <= size and sum(counts[p] for p in b) <= 2 * size) for b in batches)


def test_text_cannot_drive_the_terminal():
    record = {"study_id": "a\nModel: b", "images": ["\x1b[2J"], "model": "m", "truncated": True}
    assert format_record(record | {"findings": "<5\x07 mm", "impression": ""}).splitlines() == [
        "Study:      a\\nModel: b",
        "Images:     \\x1b[2J",
        "Model:      m",
        "Findings:   <5\\x07 mm",
        "Impression: (not reached)",
        "Note:       The report was cut at the length limit.",
    ]
