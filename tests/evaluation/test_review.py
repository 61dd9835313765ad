"""The CSV file and the page that show the studies one by one."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cxrmate.evaluation import page as review_page
from cxrmate.evaluation import thumbnails
from cxrmate.metrics import load_metric

MARKUP = "</p></script><img src=x onerror=document.title=1> {{ 7*7 }} &amp;"


@pytest.fixture
def planted(studies, tmp_path):
    """Predictions and references that agree, but for a grave error in s41 and lesser ones in s7 and s8."""
    Image.fromarray(np.random.default_rng(0).integers(255, size=(64, 64), dtype=np.uint8)).save(tmp_path / "a.png")
    references = [study | {"images": ["a.png"], "site": f"site {at % 2}"} for at, study in enumerate(studies)]
    references[41] |= {"findings": "A large pneumothorax. Heart size is normal.", "impression": MARKUP}
    references[7] |= {"site": '"><b>', "images": ["lost.png"]}
    predictions = [{key: study[key] for key in ("study_id", "findings", "impression")} for study in references]
    predictions[41] |= {"findings": "No pneumothorax. Gross cardiomegaly."}
    predictions[7]["impression"] += " A pacemaker."
    predictions[8]["impression"] = "=1+1 Unchanged from the prior study."
    return predictions, references


def test_the_csv_has_each_studys_scores_and_errors(command, save, planted, tmp_path):
    predictions, references = planted
    options = ["--per-study", tmp_path / "rows.csv", "--by", "site", "--compare", save("other", references)]
    command(predictions, references, *options)
    with (tmp_path / "rows.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["study_id"] for row in rows] == [study["study_id"] for study in references]
    assert [rows[41][key] for key in ("errors", "missed", "invented")] == ["2", "Pneumothorax", "Cardiomegaly"]
    assert (rows[41]["compared_errors"], rows[41]["site"], rows[8]["faults"]) == ("0", "site 1", "invented comparison")
    expected = load_metric("bleu4").rewards(*([each["findings"] for each in side] for side in planted))
    assert [float(row["findings_bleu4"]) for row in rows] == pytest.approx(expected, abs=1e-6)


def test_a_formula_in_the_csv_is_text(command, tmp_path):
    studies = [{"study_id": "=1+1", "findings": "@SUM(A1) nódule of the lung"}]
    command(studies, studies, "--per-study", tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["study_id"], row["prediction"]) == ("'=1+1", "'@SUM(A1) nódule of the lung")


@pytest.mark.parametrize("option", ["--per-study", "--html"])
def test_an_output_replaces_only_an_earlier_one(command, studies, tmp_path, option):
    command(studies[:3], studies[:3], option, tmp_path / "output")
    command(studies[:4], studies[:4], option, tmp_path / "output")
    assert "s3" in (tmp_path / "output").read_text()
    assert "holds something else" in command(studies, studies, option, tmp_path / "references.jsonl", status=1)
    assert (tmp_path / "references.jsonl").read_text().count("study_id") == 60
    assert "there is no folder" in command(studies, studies, option, tmp_path / "absent" / "output", status=1)


def test_a_large_page_keeps_the_worst_and_says_so(command, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(review_page, "MOST_STUDIES", 20)
    monkeypatch.setattr(thumbnails, "BUDGET", 10_000)
    notes = " ".join(command(*planted, "--html", tmp_path / "page.html", "--json")["notes"])
    html = (tmp_path / "page.html").read_text()
    assert "the worst 20 of 60" in notes and "have their images" in notes and "have their images" in html
    assert html.count("<article") == 20 and 'data-id="s41"' in html and 0 < html.count("data:image/jpeg") < 10


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_shows_a_planted_error_first_and_filters(command, save, planted, tmp_path):
    predictions, references = planted
    other = save("other", [*references[:41], predictions[41], *references[42:]])
    command(predictions, references, "--html", tmp_path / "page.html", "--by", "site", "--compare", other)
    address, faults = (tmp_path / "page.html").as_uri(), []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(address)

        def shown():
            return page.locator(".study:not([hidden])").evaluate_all("all => all.map(each => each.dataset.id)")

        def choose(**choices):
            for name, value in choices.items():
                page.select_option(f"select[name={name}]", value)
            return shown()

        expect(page.get_by_role("note")).to_contain_text("holds patient data")
        assert shown()[:3] == ["s41", "s7", "s8"] and len(shown()) == 60
        worst = page.locator(".study").first
        assert worst.locator(".reference mark.missed").all_text_contents() == ["pneumothorax"]
        assert worst.locator(".answer mark.invented").all_text_contents() == ["cardiomegaly"] * 2  # both systems
        assert worst.locator(".reference .report").last.text_content() == MARKUP
        expect(page.locator(".study").nth(1)).to_contain_text("lost.png: No such file")

        worst.locator(".image").click()
        expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 64)
        page.keyboard.press("Escape")

        assert choose(kind="invented") == ["s41", "s7"]
        assert choose(finding="Support Devices") == ["s7"]
        assert choose(system="other") == []
        assert choose(finding="", kind="error", system="only-ours") == ["s7", "s8"]
        assert choose(group='"><b>') == ["s7"]
        assert choose(group="", system="ours", kind="invented comparison") == ["s8"]
        page.get_by_role("button", name="Pneumothorax: 1 missed").click()
        assert shown() == ["s41"]
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#count")).to_have_text("60 of 60 studies")
        page.fill("input[name=words]", "PACEMAKER")
        assert shown() == ["s7"] and page.title() == "Evaluation of predictions.jsonl"
    assert faults == []
