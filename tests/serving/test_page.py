"""The page in a real Chromium."""

import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from cxrmate.serving.access import Access

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
MARKUP = "<img src=x onerror=document.title=1> **a** ${1+1} {{b}}"
LAPTOP = {"viewport": {"width": 900, "height": 600}}
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a server's page. Fails the test if it tried to reach another site, or asked for a file that is missing."""
    pages, faults = [], []

    def visit(client, login="", **device):
        pages.append(
            page := browser.new_page(reduced_motion="reduce", **{"viewport": {"width": 900, "height": 600}} | device)
        )
        host = client.base_url.netloc.decode()
        page.on("request", lambda request: host in request.url or faults.append(request.url))
        page.on("response", lambda response: response.status == 404 and faults.append(response.url))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(f"http://{login}{host}/")
        expect(page.get_by_role("note")).to_contain_text("not a medical device")
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_images(page, *names):
    labels = page.locator("#images [aria-pressed]")
    expect(labels).to_have_count(len(names))
    assert [label.get_attribute("title") for label in labels.all()] == list(names)


def sections(page):
    return [page.locator(f"#{section}").text_content() for section in ("findings", "impression")]


def test_images_are_added_and_removed(visit, client, post, files, tmp_path):
    def expect_report_of(*names):
        record = post(client, *(files / name for name in names)).json()
        assert sections(page) == [record[section] or "(not written)" for section in ("findings", "impression")]

    page = visit(client)
    expect(page.locator(".model strong")).to_have_text("model")
    expect(page.locator("#context")).to_have_count(0)
    page.set_input_files("#files", files / "one.dcm")
    expect_images(page, "one.dcm")
    expect(page.locator("#seen-note")).to_contain_text("inside the dashes")
    seen = page.locator("#seen").bounding_box()
    assert seen["height"] == pytest.approx(seen["width"], rel=0.02)

    page.set_input_files("#files", {"name": "one.dcm", "mimeType": "", "buffer": (files / "0.png").read_bytes()})
    expect_images(page, "one.dcm", "one.dcm (2)")
    expect_report_of("one.dcm", "0.png")
    click(page, "Remove one.dcm")
    expect_images(page, "one.dcm (2)")
    expect_report_of("0.png")

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("1.png", "2.png"):
            archive.write(files / name, name)
    page.set_input_files("#files", tmp_path / "a.zip")
    click(page, "Remove a.zip/1.png")
    expect_images(page, "one.dcm (2)", "a.zip/2.png")
    click(page, "Remove one.dcm (2)")
    expect_images(page, "a.zip/2.png")
    expect_report_of("2.png")
    click(page, "Remove a.zip/2.png")
    expect(page.locator("#report")).to_be_hidden()
    click(page, "Try the example")
    expect_images(page, "example.dcm")


def test_a_refused_picture_costs_only_itself(visit, client, files):
    page = visit(client)
    problems = page.locator("#problems li")
    page.set_input_files("#files", files / "notes.txt")
    expect(problems).to_contain_text(["notes.txt: not a DICOM"])
    page.set_input_files("#files", files / "one.dcm")
    expect_images(page, "one.dcm")
    expect(problems).to_have_count(0)
    report = sections(page)

    page.set_input_files("#files", {"name": "huge.png", "mimeType": "", "buffer": bytes(4 * 2**20 + 1)})
    expect(problems).to_contain_text(["huge.png: larger than the limit of 4 MiB"])
    assert sections(page) == report
    page.set_input_files("#files", [files / "two.dcm", files / "negative.png", files / "1.png"])
    expect(problems).to_contain_text(["two.dcm: it is of another patient", "negative.png: it looks like a negative"])
    expect_images(page, "one.dcm", "1.png")
    click(page, "Use it anyway")
    expect_images(page, "one.dcm", "1.png", "negative.png")
    expect(page.locator("#warnings")).to_contain_text("negative.png")
    click(page, "New study")
    page.set_input_files("#files", files / "negative.png")
    expect(problems).to_contain_text(["negative.png"])


def test_zoom_pan_and_levels_by_mouse_and_keys(visit, client, files):
    page = visit(client)
    page.set_input_files("#files", files / "0.png")
    expect_images(page, "0.png")
    film, radiograph = page.locator("#film"), page.locator("#radiograph")
    whole = film.bounding_box()
    x, y = whole["x"] + whole["width"] / 2, whole["y"] + whole["height"] / 4
    page.mouse.move(x, y)
    page.mouse.wheel(0, -300)
    expect(page.locator("#zoom")).to_contain_text("2.0")
    zoomed = film.bounding_box()
    assert (zoomed["height"], zoomed["y"] + zoomed["height"] / 4) == pytest.approx((2 * whole["height"], y), abs=2)

    for button in ("left", "right"):
        page.mouse.move(x, y)
        page.mouse.down(button=button)
        page.mouse.move(x, y - 50)
        page.mouse.up(button=button)
    page.keyboard.press("ArrowDown")
    assert film.bounding_box()["y"] == pytest.approx(zoomed["y"] - 50 - 60, abs=1)
    expect(page.get_by_role("slider", name="Brightness")).to_have_value("20")
    for key in "+BBcccccc":
        page.keyboard.press(key)
    expect(page.locator("#zoom")).to_contain_text("3.0")
    expect(radiograph).to_have_css("filter", "brightness(1) contrast(2)")
    click(page, "Reset the view")
    expect(radiograph).to_have_css("filter", "brightness(1) contrast(1)")
    assert film.bounding_box() == whole


def test_a_sentences_map_and_the_findings(visit, full_client, post, files, written):
    paths = [files / "0.png", files / "1.png"]
    record, page = post(full_client, *paths, locate="true").json(), visit(full_client)
    located = record["locations"][0]
    page.set_input_files("#files", paths)
    expect(page.locator(".sentence")).to_have_text(["There is a nodule.", "Nodule."])
    assert sections(page) == [written["findings"], written["impression"]]
    click(page, f"Show {1 - located['image']}.png")
    page.get_by_role("button", name="There is a nodule.").press("Enter")
    expect(page.locator("#radiograph")).to_have_attribute("alt", f"{located['image']}.png")
    expect(page.locator("#about-map")).to_contain_text("not a diagnosis")
    film, peak = page.locator("#film").bounding_box(), page.locator("#peak").bounding_box()
    for axis, side in (("x", "width"), ("y", "height")):
        assert (peak[axis] + peak[side] / 2 - film[axis]) / film[side] == pytest.approx(located[axis], abs=0.005)
    covered = located["maps"][located["image"]]
    point = [(located[axis] - covered[axis]) / covered[side] for axis, side in (("x", "width"), ("y", "height"))]
    tint = "(map, [x, y]) => map.getContext('2d').getImageData(x * map.width, y * map.height, 1, 1).data[3]"
    assert page.locator("#map").evaluate(tint, point) > 50
    page.keyboard.press("Escape")
    expect(page.locator("#map")).to_be_hidden()

    for finding, said in (("Nodule", "stated"), ("Effusion", "denied"), ("Edema", "not mentioned")):
        expect(page.get_by_role("row", name=finding).locator(".mention")).to_have_text(said)
    expect(page.get_by_role("switch", name="Nodule")).to_be_checked()
    page.get_by_role("switch", name="Edema").click()
    expect(page.get_by_role("switch", name="Edema set by you")).to_be_checked()
    click(page, "Undo my changes")
    expect(page.get_by_role("switch", name="Edema", exact=True)).not_to_be_checked()


def test_context_then_copy_and_download(visit, full_client, post, files):
    page = visit(full_client, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_label("Indication").fill("Cough.")
    page.set_input_files("#prior-files", files / "1.png")
    expect(page.locator("#priors span")).to_have_text(["1.png"])
    page.set_input_files("#files", files / "0.png")
    expect_images(page, "0.png")
    page.get_by_label("Prior report").fill("No effusion.")
    with page.expect_response("**/v1/reports"):
        click(page, "Update the report")
    expect(page.locator("#status")).to_be_hidden()
    record = post(
        full_client, files / "0.png", priors=[files / "1.png"], indication="Cough.", prior_report="No effusion."
    ).json()
    assert sections(page)[0] == record["findings"]

    with page.expect_popup() as description:
        page.get_by_role("link", name="API description").click()
    description.value.close()
    with page.expect_download() as download:
        click(page, "Download")
    text = download.value.path().read_bytes().decode()
    for part in (record["findings"], "Indication: Cough.", "Prior images: 1.png", "the model full,", "not a medical"):
        assert part in text
    assert "private" not in text + page.content()
    for preparation in ("0", "navigator.clipboard.writeText('').then(() => { navigator.clipboard.writeText = null })"):
        page.evaluate(preparation)
        click(page, "Copy")
        expect(page.locator("#copy")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == text
    click(page, "Remove 1.png")
    expect(page.locator("#priors span")).to_have_count(0)


def test_on_a_phone_text_stays_text_and_fingers_zoom(visit, client, files, written):
    written |= {"findings": f"No effusion. {MARKUP}", "impression": "Edema. " + "x" * 200, "truncated": True}
    page = visit(client, **PHONE)
    make = "([n, b]) => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], n)); return d }"
    for content, shown in ((b"text", "#problems"), ((files / "0.png").read_bytes(), "#image-name")):
        page.dispatch_event("#study", "drop", {"dataTransfer": page.evaluate_handle(make, [MARKUP, list(content)])})
        expect(page.locator(shown)).to_contain_text(MARKUP)
    expect(page.locator("#findings")).to_have_text(written["findings"])
    expect(page.locator("#findings")).to_be_in_viewport(ratio=1)
    expect(page.locator("#warnings")).to_contain_text("cut at the length limit")
    expect(page.locator("#rows tr")).to_have_text(["Edemastated100%", "Pleural Effusiondenied0%"])
    expect(page.locator("#figures-note")).to_have_text("0 of the 16 samples state no abnormality.")
    expect(page.locator(".sentence")).to_have_count(0)  # this model has no finding head
    assert (page.title(), page.evaluate("document.documentElement.scrollWidth")) == ("cxrmate", 360)

    page.evaluate("scrollTo(0, 0)")
    stage, touch = page.locator("#stage").bounding_box(), page.context.new_cdp_session(page)
    for kind, spread in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
        fingers = [{"x": 180, "y": stage["y"] + stage["height"] / 2 + offset} for offset in (-spread, spread)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("#zoom")).to_contain_text("3.0")


def test_a_failing_proxy_or_a_stopped_server_gives_its_cause(visit, start, files):
    with start() as client:
        page = visit(client)
        page.set_input_files("#files", files / "0.png")
        expect_images(page, "0.png")
        report = sections(page)
        for status, cause in ((413, "larger than it allows"), (200, "a proxy's own page"), (502, "cannot reach")):
            page.route(
                "**/v1/reports", lambda route, _, status=status: route.fulfill(status=status, body="<h1>"), times=1
            )
            page.set_input_files("#files", files / "1.png")
            expect(page.locator("#problems")).to_contain_text(cause)
            expect_images(page, "0.png")
            assert sections(page) == report
        page.route("**/v1/reports", lambda route: route.abort(), times=1)
        click(page, "Try again")
        expect(page.locator("#problems")).to_contain_text("the upload broke off")
        click(page, "Try again")
        expect_images(page, "0.png", "1.png")
    click(page, "Remove 0.png")
    expect(page.locator("#problems")).to_contain_text("The server does not answer")
    expect_images(page, "0.png", "1.png")


def test_the_token_as_the_password_or_in_the_address(visit, start, files):
    with start(access=Access("secret")) as client:
        for login in ({"http_credentials": {"username": "anyone", "password": "secret"}}, {"login": "anyone:secret@"}):
            page = visit(client, **login)
            page.set_input_files("#files", files / "0.png")
            expect_images(page, "0.png")
