import csv

import pytest

from cxrmate.evaluation import evaluate
from cxrmate.metrics import load_metric


def test_the_order_of_rows_changes_nothing(command, studies, guesses):
    assert command(guesses()[::-1], studies[30:] + studies[:30], "--json") == command(guesses(), studies, "--json")


def test_a_spreadsheet_equals_json_lines(save, studies, guesses, tmp_path):
    predictions = [record | {"truncated": at < 6} for at, record in enumerate(guesses())]
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Study ID", "Findings", "Impression", "Truncated"])
        writer.writerows([*list(record.values())[:3], str(record["truncated"]).upper()] for record in predictions)
    references = save("references", studies)
    found = evaluate(tmp_path / "saved.csv", references, ["rouge-l"])
    assert found == evaluate(save("predictions", predictions), references, ["rouge-l"])
    assert found["texts"]["findings"]["predictions"]["cut_share"] == 0.1


def test_decomposed_accents_equal_composed_ones(command):
    files = [[{"study_id": 1, "findings": f"Un n{o}dulo en la base."}] for o in ("o\u0301", "\u00f3")]
    assert command(*files, "--json")["findings"]["bleu4"]["score"] == pytest.approx(1)


def test_missing_and_extra_ids_are_named(command, studies):
    predictions = [*studies[2:], studies[0] | {"study_id": "stray"}]
    error = command(predictions, studies, status=1)
    assert "predictions.jsonl" in error and "2 missing ('s0', 's1')" in error and "1 extra ('stray')" in error
    found = command(predictions, studies, "--allow-mismatch", "--json")
    assert found["texts"]["findings"]["studies"] == 58 and "'stray'" in found["notes"][0]


def test_a_repeated_id_is_named(command, studies):
    assert "predictions.jsonl: line 61: study_id 's7'" in command([*studies, studies[7]], studies, status=1)
    assert "references.jsonl: line 61: study_id 's7'" in command(studies, [*studies, studies[7]], status=1)


def test_files_with_no_study_in_common(command, studies):
    assert "No study is in both" in command(studies[:5], studies[5:], "--allow-mismatch", status=1)


def test_splits(command, studies):
    references = [study | {"split": "test" if at < 20 else "train"} for at, study in enumerate(studies)]
    assert command(studies, references, "--split", "test", "--json")["texts"]["findings"]["studies"] == 20
    assert "exactly the split 'test'" in command(studies[:20], references)
    assert "1 missing ('s19')" in command(studies[:19], references, "--split", "test", status=1)
    assert "41 missing" in command(studies[:19], references, status=1)


def test_a_section_is_scored_over_the_references_that_have_it(command, studies, guesses):
    references = [study | {"findings": ""} if at % 3 == 0 else study for at, study in enumerate(studies)]
    found = command(guesses(), references, "--json")
    for section, count in (("findings", 40), ("impression", 60)):
        pairs = [(a[section], b[section]) for a, b in zip(guesses(), references, strict=True) if b[section]]
        assert found["texts"][section]["studies"] == count
        for name, result in found[section].items():
            assert result["score"] == pytest.approx(load_metric(name).score(*zip(*pairs, strict=True)))


def test_abnormal_f1_joins_the_sections(command):
    references = [{"study_id": 1, "findings": "No pneumothorax", "impression": "effusion"}]
    predictions = [{"study_id": "1", "findings": "Effusion.", "impression": "Edema."}]
    found = command(predictions, references, "--json")
    assert found["both"]["abnormal-f1"]["score"] == pytest.approx(2 / 3)
    assert "findings: too few studies (1) for the intervals and tests to be trusted." in found["verdicts"]


def test_failed_studies_score_as_empty(command, studies):
    predictions = [{"study_id": study["study_id"], "error": "unreadable"} for study in studies[:6]] + studies[6:]
    found = command(predictions, studies, "--json")
    assert found["findings"]["rouge-l"]["score"] == pytest.approx(0.9)
    assert "6 reports, scored as empty: 's0'" in found["notes"][0]
    assert "findings: 10% of the texts are empty." in found["verdicts"]


def test_a_section_that_was_not_asked_for_is_not_scored(command, studies):
    found = command([study | {"impression": None} for study in studies], studies, "--json")
    assert list(found["texts"]) == ["findings"] and "no `impression`" in found["notes"][0]


def test_files_without_reports(command, studies):
    bare = [{"study_id": study["study_id"], "report": study["findings"]} for study in studies]
    assert "predictions.jsonl: no reports" in command(bare, studies, status=1)
    assert "references.jsonl: nothing to score" in command(studies, bare, status=1)


def test_export_has_a_line_for_each_reference_in_its_order(command, tmp_path):
    references = [
        {"study_id": "b", "findings": "to_generate", "impression": ""},
        {"study_id": "c", "findings": "to_generate", "impression": "to_generate"},
        {"study_id": "a", "findings": "to_generate", "impression": "to_generate"},
    ]
    predictions = [
        {"study_id": "a", "findings": "Nódulo\r\n<5 mm\u2028here.", "impression": "A."},
        {"study_id": "b", "findings": "First.", "impression": "Not wanted."},
        {"study_id": "c", "error": "unreadable"},
    ]
    folder = tmp_path / "submission"
    assert command(predictions, references, "--export", folder, "--json")["texts"] == {}
    assert (folder / "findings.txt").read_bytes().decode() == "First.\n\nNódulo <5 mm here.\n"
    assert (folder / "impression.txt").read_bytes() == b"\nA.\n"

    predictions[0]["impression"] = "B."
    assert "impression.txt exists" in command(predictions, references, "--export", folder, status=1)
    assert (folder / "impression.txt").read_bytes() == b"\nA.\n"
    assert "every study" in command(predictions[1:], references, "--export", folder, "--allow-mismatch", status=1)
