"""The page in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cxrmate.inference.reporter import Reporter
from cxrmate.serving.access import Access

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
MARKUP = "<img src=x onerror=document.title=1> **a** ${1+1} {{b}}"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, client):
    """Fails the test if the page tried to reach another site, or asked for something that the server refuses."""
    page, faults, address = browser.new_page(), [], str(client.base_url)
    page.on("request", lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url))
    page.on("response", lambda r: r.ok or r.url.endswith("/v1/reports") or faults.append(r.url))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.goto(address)
    expect(page.get_by_role("note")).to_contain_text("not a medical device")
    yield page
    page.close()
    assert faults == []


def test_a_dicom_file_a_pair_an_error_and_the_example(page, client, post, files):
    for names in (["one.dcm"], ["0.png", "1.png"]):
        paths = [files / name for name in names]
        record = post(client, *paths, agreement="true").json()
        page.set_input_files("input[type=file]", paths)
        expect(page.locator("figcaption")).to_have_text(names)
        for section in ("findings", "impression"):
            assert page.locator(f"#{section}").text_content() == (record[section] or "(not written)")
        shown = [name for name, share in record["agreement"].items() if share or name in record["stated"]]
        expect(page.get_by_role("listitem")).to_contain_text(shown)
        expect(page.locator("#previews img").last).to_have_js_property("naturalWidth", 64)
    expect(page.locator("header")).to_contain_text(record["model"])

    page.set_input_files("input[type=file]", [files / "one.dcm", files / "two.dcm"])
    expect(page.locator("#error")).to_contain_text("one.dcm and two.dcm are of different patients")
    expect(page.locator("#findings")).to_be_hidden()

    page.get_by_role("button", name="Try the example").click()
    expect(page.locator("figcaption")).to_have_text(["example.dcm"])
    expect(page.locator("#error")).to_be_hidden()


def test_dropped_names_and_reports_stay_text_and_fit_a_phone(page, files, monkeypatch):
    report = {"findings": MARKUP, "impression": "x" * 200, "truncated": True, "stated": ["Edema"]}
    report["agreement"] = {"Enlarged Cardiomediastinum": 0.75, "Edema": 0.0, "Fracture": 0.0}
    monkeypatch.setattr(Reporter, "write", lambda self, studies: [report] * len(studies))
    page.set_viewport_size({"width": 360, "height": 740})
    make = "([n, b]) => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], n)); return d }"
    for content, shown in ((b"text", "#error"), ((files / "0.png").read_bytes(), "figcaption")):
        page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(make, [MARKUP, list(content)])})
        expect(page.locator(shown)).to_contain_text(MARKUP)
    expect(page.locator("#findings")).to_have_text(MARKUP)
    expect(page.locator("#truncated")).to_be_visible()
    expect(page.get_by_role("listitem")).to_have_text(
        ["Enlarged Cardiomediastinum left out75%", "Edema in the report0%"]
    )
    assert page.title() == "cxrmate"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_token_is_the_pages_password(browser, start, files):
    with start(access=Access("secret")) as client:
        page = browser.new_page(http_credentials={"username": "anyone", "password": "secret"})
        page.goto(str(client.base_url))
        expect(page.get_by_role("note")).to_contain_text("not a medical device")
        page.set_input_files("input[type=file]", files / "0.png")
        expect(page.locator("figcaption")).to_have_text(["0.png"])
        page.close()
