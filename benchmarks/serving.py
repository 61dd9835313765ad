"""A `cxrmate serve` process: its speed, its memory under a long run, and pictures of its page."""

import argparse
import io
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
from PIL import Image

from cxrmate.data.manifest import read_manifest
from cxrmate.hub.example import example_radiograph

CXRMATE = str(Path(sys.executable).with_name("cxrmate"))
AT_ONCE = 16
SOAK_ROUND = 250
PAGE_FIELDS = {"skip_refused": True, "mentions": True, "locate": True, "pictures": True}
LAPTOP = {"viewport": {"width": 1360, "height": 850}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True, "device_scale_factor": 2}
SCREENS = {
    "page": (LAPTOP, "light"),
    "dark": (LAPTOP, "dark"),
    "phone": (PHONE, "light"),
    "phone-dark": (PHONE, "dark"),
}


@contextmanager
def server(*arguments, **environment):
    """Gives a client and the process."""
    command = [CXRMATE, "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            address = next(match[0] for line in process.stderr if (match := re.search(r"http://\S+", line)))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            with httpx.Client(base_url=address, timeout=300, trust_env=False) as client:
                client.get("/health")
                yield client, process
        finally:
            process.terminate()
            process.wait()


def post(client, files, **fields):
    """`files` are pairs of a name and bytes."""
    return client.post("/v1/reports", files=[("images", file) for file in files], data=fields)


def command_records(studies, model):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as manifest:
        for study in studies:
            print(json.dumps({"study_id": study.study_id, "images": list(map(str, study.images))}), file=manifest)
        manifest.flush()
        command = [CXRMATE, "generate", manifest.name, "--model", model, "--json", "--agreement", "--any-image"]
        return list(map(json.loads, subprocess.check_output(command).splitlines()))


def clocked(send, run, studies):
    start = time.perf_counter()
    records = [answer.raise_for_status().json() for answer in run(send, studies)]
    return time.perf_counter() - start, records


def throughput(args):
    """16 requests one by one and at once, checked against `cxrmate generate`; then one large file."""
    studies = read_manifest(args.manifest.absolute(), "validation")[: AT_ONCE * args.repeats]
    expected = command_records(studies, args.model)
    uploads = [[(path.name, path.read_bytes()) for path in study.images] for study in studies]
    groups = [uploads[start : start + AT_ONCE] for start in range(0, len(uploads), AT_ONCE)]
    large = [("large.dcm", example_radiograph().read_bytes())]
    with server("--model", args.model, "--any-image") as (client, _), ThreadPoolExecutor(AT_ONCE) as pool:
        for kind, fields in {"plain": {}, "with agreement": {"agreement": True}, "as the page": PAGE_FIELDS}.items():
            send = partial(post, client, **fields)
            keys = ["findings", "impression", *fields.keys() & {"agreement"}]
            clocked(send, pool.map, groups[-1])  # warms up
            for way, run in (("one by one", map), ("at once", pool.map)):
                rounds = [clocked(send, run, group) for group in groups]
                records = [record for _, records in rounds for record in records]
                same = sum(all(a[key] == b[key] for key in keys) for a, b in zip(records, expected, strict=True))
                seconds = statistics.median(seconds for seconds, _ in rounds)
                print(f"{kind}, {AT_ONCE} studies {way}: {seconds:.2f} s; {same} of {len(records)} equal the command's")
            seconds = statistics.median(clocked(send, map, [large])[0] for _ in range(3))
            print(f"{kind}, one full-size JPEG 2000 DICOM file: {seconds:.2f} s")


def noise(seed, side, kind):
    file, coarse = io.BytesIO(), Image.frombytes("L", (8, 8), random.Random(seed).randbytes(64))
    coarse.resize((side, side + seed)).save(file, kind)
    return f"{seed}.{kind}", file.getvalue()


def soak(args):
    """Many requests, good and bad, eight at a time: the server's memory and what it leaves on disk. Linux only."""
    small, large = [noise(seed, 256, "png") for seed in range(50)], noise(1, 1300, "bmp")  # it spills to disk

    def send(number):
        rng = random.Random(number)
        status, files, fields = rng.choice(
            [
                (200, rng.sample(small, 1), {}),
                (200, rng.sample(small, 3), {"agreement": True, "previews": True}),
                (200, [*rng.sample(small, 2), ("notes.txt", b"text")], PAGE_FIELDS),
                (200, [large], {}),
                (422, [(large[0], large[1][: 2**20 + 9999])], {}),
                (422, [large, ("notes.txt", b"text")], {}),
                (422, [large], {"unknown": 1}),
                (413, [large] * 3, {}),
            ]
        )
        assert (answer := post(client, files, **fields)).status_code == status, answer.text
        return status

    with (
        tempfile.TemporaryDirectory() as scratch,
        server("--model", args.model, "--max-request-mb", "4", "--any-image", TMPDIR=scratch) as (client, process),
        ThreadPoolExecutor(8) as pool,
    ):
        proc, statuses = Path(f"/proc/{process.pid}"), Counter()
        for start in range(0, args.requests, SOAK_ROUND):
            statuses.update(pool.map(send, range(start, min(start + SOAK_ROUND, args.requests))))
            memory = int(re.search(r"VmRSS:\s*(\d+)", (proc / "status").read_text())[1]) / 1024
            print(f"{statuses.total()} requests: {memory:.0f} MB", flush=True)
        client.get("/health")
        held = [link for link in (proc / "fd").iterdir() if str(link.resolve()).startswith(scratch)]
        left = [path for path in Path(scratch).rglob("*") if path.is_file()]
        print(f"statuses {dict(statuses)}; {len(left)} files left, {len(held)} still open")


def screenshots(args):
    """The page with its example and a sentence's map. Needs playwright and chromium."""
    from playwright.sync_api import sync_playwright

    with server("--model", args.model) as (client, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in SCREENS if args.all else ["page"]:
            device, colours = SCREENS[name]
            page = browser.new_page(**device, color_scheme=colours, reduced_motion="reduce")
            page.goto(str(client.base_url))
            page.get_by_role("button", name="Try the example").click()
            page.wait_for_selector("#findings")
            if (sentences := page.locator(".sentence", has_text=args.sentence)).count():
                sentences.first.click()
            page.screenshot(path=args.folder / f"{name}.png")
            page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands, options = parser.add_subparsers(required=True), {}
    for run in (throughput, soak, screenshots):
        command = commands.add_parser(run.__name__, help=run.__doc__)
        command.set_defaults(run=run)
        command.add_argument("--model", default="openi-small")
        options[run] = command.add_argument
    options[throughput]("manifest", type=Path)
    options[throughput]("--repeats", type=int, default=3, help="each on 16 other validation studies")
    options[soak]("--requests", type=int, default=2000)
    options[screenshots]("folder", type=Path, help="it gets page.png")
    options[screenshots]("--sentence", default="", help="choose the first sentence with these words")
    options[screenshots]("--all", action="store_true", help="also in dark, and on a phone")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
