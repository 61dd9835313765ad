"""The indication, the prior and a caller's findings, through `generate`."""

import json
import logging
from functools import partial

import pytest

import cxrmate
from cxrmate.cli.main import main
from cxrmate.data.study import Study
from cxrmate.hub.saving import save
from cxrmate.inference.reading import read_study
from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Settings

FINDINGS = ["Edema", "Cardiomegaly"]
ROWS = [
    {"study_id": "old", "images": ["in/0.png"], "findings": "Clear.", "impression": "Normal.", "split": "train"},
    {"study_id": "new", "images": ["in/1.png"], "indication": "Cough", "prior": "old", "split": "test"},
    {"study_id": "bare", "images": ["in/2.png"], "split": "test"},
]


@pytest.fixture(scope="module")
def reader(make_model, tmp_path_factory):
    """A model with context and a head, which detects Edema alone, or at a high sensitivity both findings."""
    model, processor = make_model(context=["indication", "prior"], finding_labels=FINDINGS)
    head = model.model.encoder.finding_head
    head.thresholds[0], head.thresholds[1], head.sensitivity_thresholds[:, 10:] = 0, 1, 0
    model.generation_config.max_new_tokens = 12
    save(model, processor, folder := tmp_path_factory.mktemp("reader"))
    return folder


@pytest.fixture
def manifest(folder):
    def write(**changes):
        rows = [row | changes.get(row["study_id"], {}) for row in ROWS]
        (path := folder.parent / "studies.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return path

    return write


def text(record):
    return record["findings"], record["impression"]


def test_a_manifests_context_reaches_the_model_even_from_another_split(reader, manifest, folder):
    model, processor = cxrmate.load(reader)
    new, bare = cxrmate.generate(manifest(), reader, split="test")
    context = {"indication": "Cough", "prior_images": [folder / "0.png"], "prior_report": "Clear. Normal."}
    [expected] = processor.decode_reports(model.generate(**processor(images=folder / "1.png", **context)))
    [without] = cxrmate.generate(folder / "1.png", reader)
    [given] = cxrmate.generate(folder / "1.png", reader, **context)
    assert text(new) == text(given) == text(expected) != text(without)
    assert (new["prior"], given["prior"]) == ("old", "0.png")
    assert not {"prior", "context_digest"} & bare.keys() and "Cough" not in json.dumps(new)
    with pytest.raises(ValueError, match="one study's, and the input has 10"):
        cxrmate.generate(folder, reader, indication="Cough")


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_resumed_file_notices_changed_context(output, reader, manifest, command, capsys):
    arguments = command(manifest(), "--model", reader, "--split", "test", "--present", "Edema", output=output)
    assert main(arguments) == main(arguments) == 0
    assert "2 of them from an earlier run" in capsys.readouterr().err
    for changes in (
        {"new": {"indication": "Fever"}},
        {"new": {"prior": None}},
        {"bare": {"indication": "Fever"}},
        {"old": {"findings": "Effusion."}},
        {"old": {"images": ["in/5.png"]}},
    ):
        manifest(**changes)
        assert main(arguments) == 1
        assert "now has another indication or prior" in capsys.readouterr().err


def test_a_model_that_reads_no_context_says_so_once_and_minds_no_fault_in_it(manifest, run, caplog):
    with caplog.at_level(logging.WARNING):
        status, records = run(manifest(bare={"indication": 5, "prior": "lost"}))
    assert status == 0 and not any({"prior", "context_digest"} & record.keys() for record in records)
    assert caplog.text.count("does not read the indication") == caplog.text.count("does not read a prior") == 1


@pytest.mark.filterwarnings("ignore:.* was cut")
def test_a_faulty_prior_and_a_long_indication_are_told(reader, manifest):
    with pytest.raises(ValueError, match=r"studies\.jsonl: study 'new': its prior 'lost' is not in the manifest"):
        cxrmate.generate(manifest(new={"prior": "lost"}), reader)
    path = manifest(old={"images": ["in/none.png"]}, bare={"indication": "x" * 10**6})
    new, bare = cxrmate.generate(path, reader, split="test")
    assert new["error"].startswith("the prior study: ") and "none.png" in new["error"]
    assert bare["warnings"] == ["an indication was cut at 128 tokens"]


def test_a_report_follows_from_the_heads_findings_or_the_callers(reader, folder, capsys):
    def record(**settings):
        return next(cxrmate.generate(folder / "0.png", reader, **settings))

    own, none, keen = record(), record(present=[]), record(sensitivity=0.9)
    assert (own["present"], none["present"], keen["present"]) == (["Edema"], [], FINDINGS)
    assert text(none) != text(own) == text(record(present=["Edema"]))
    assert text(keen) == text(record(present={"Cardiomegaly": True}))
    model, processor = cxrmate.load(reader)
    inputs = processor(images=folder / "0.png")
    expected = model.see(inputs["input_ids"], inputs["pixel_values"]).probabilities[0].tolist()
    assert (
        own["probabilities"]
        == none["probabilities"]
        == pytest.approx(dict(zip(FINDINGS, expected, strict=True)), abs=1e-4)
    )
    assert main(["generate", str(folder / "0.png"), "--model", str(reader), "--present", "Cardiomegaly"]) == 0
    assert "%  Cardiomegaly (taken as present)" in capsys.readouterr().out


def test_one_batch_holds_studies_with_their_own_context_and_findings(reader, folder):
    reporter, image = Reporter(*cxrmate.load(reader)), [folder / "0.png"]
    read = partial(read_study, reporter.processor)
    batch = [
        read(Settings(), Study("a"), image),
        read(Settings(sensitivity=0.9), Study("b", indication="Cough"), image),
        read(Settings(present={"Edema": False}), Study("c"), image, Study("p", findings="Clear.")),
    ]
    together = reporter.records(batch)
    assert [record["present"] for record in together] == [["Edema"], FINDINGS, []]
    assert [record["settings"] for record in together] == [{}, {"sensitivity": 0.9}, {"present": {"Edema": False}}]
    assert list(map(text, together)) == [text(*reporter.records([loaded])) for loaded in batch]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--present", "Oedema"], "no finding 'Oedema'; it has Edema, Cardiomegaly"),
        (["--sensitivity", "90"], "between 0 and 1"),
        (["--sensitivity", "0.9", "--present"], "leaves none for the sensitivity"),
    ],
)
def test_findings_that_cannot_be_followed_stop_the_run(options, message, reader, folder, command, tmp_path, capsys):
    assert main(command(folder, "--model", reader, *options)) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out.jsonl").exists()
    assert main(command(folder, "--sensitivity", "0.9")) == 1
    assert "no finding head" in capsys.readouterr().err
