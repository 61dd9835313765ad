"""A `cxrmate serve` process, and a client of it."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx

CXRMATE = str(Path(sys.executable).with_name("cxrmate"))


@contextmanager
def server(*arguments, **environment):
    """Gives the client and the process."""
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
