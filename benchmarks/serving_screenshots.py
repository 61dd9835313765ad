"""Pictures of the page with its example, at a desktop's and a phone's width. Needs playwright and chromium."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from serving_common import server

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="openi-small")
args = parser.parse_args()
with server("--model", args.model) as (client, _), sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for name, width, colours in (("page", 1100, "light"), ("page-phone", 375, "dark")):
        page = browser.new_page(viewport={"width": width, "height": 700}, color_scheme=colours)
        page.goto(str(client.base_url))
        page.get_by_role("button", name="Try the example").click()
        page.wait_for_selector("#previews img")
        page.screenshot(path=args.folder / f"{name}.png", full_page=True)
