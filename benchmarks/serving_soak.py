"""Many requests, good and bad, eight at a time: the server's memory and what it leaves on disk. Linux only."""

import argparse
import io
import random
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving_common import post, server

from cxrmate.hub.example import example_radiograph
from cxrmate.image_reading_cxrmate import read_image

ROUND = 250
CHEST = read_image(example_radiograph())


def picture(seed, side, kind):
    file = io.BytesIO()
    CHEST.resize((side, side + seed)).save(file, kind)
    return f"{seed}.{kind}", file.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openi-small")
    parser.add_argument("--requests", type=int, default=2000)
    args = parser.parse_args()
    small, large = [picture(seed, 256, "png") for seed in range(50)], picture(1, 1300, "bmp")  # it spills to disk

    def send(number):
        rng = random.Random(number)
        status, files, fields = rng.choice(
            [
                (200, rng.sample(small, 1), {}),
                (200, rng.sample(small, 2), {}),
                (200, rng.sample(small, 3), {"agreement": True, "previews": True}),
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
        server("--model", args.model, "--max-request-mb", "4", TMPDIR=scratch) as (client, process),
        ThreadPoolExecutor(8) as pool,
    ):
        proc, statuses = Path(f"/proc/{process.pid}"), Counter()
        for start in range(0, args.requests, ROUND):
            statuses.update(pool.map(send, range(start, start + ROUND)))
            memory = int(re.search(r"VmRSS:\s*(\d+)", (proc / "status").read_text())[1]) / 1024
            print(f"{start + ROUND} requests: {memory:.0f} MB", flush=True)
        client.get("/health")
        held = [link for link in (proc / "fd").iterdir() if str(link.resolve()).startswith(scratch)]
        left = [path for path in Path(scratch).rglob("*") if path.is_file()]
        print(f"statuses {dict(statuses)}; {len(left)} files left, {len(held)} still open")


if __name__ == "__main__":
    main()
