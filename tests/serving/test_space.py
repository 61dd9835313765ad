import json
import os
import re
import runpy
import sys
import sysconfig
from subprocess import PIPE, Popen

import httpx
import numpy as np
import pytest
from huggingface_hub import HfApi, SpaceCard
from huggingface_hub.errors import HfHubHTTPError
from PIL import Image, ImageOps

from cxrmate.cli.main import main
from cxrmate.hub.card import TEMPLATES

WATCHED_APP = """
import runpy, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event, flush=True))
del sys.argv[0]
runpy.run_path(sys.argv[0])
"""


def test_a_space_answers_without_the_installed_package_or_any_connection(
    tiny_model_folder, tmp_path, client, post, files
):
    space = tmp_path / "space"
    assert main(["publish", str(tiny_model_folder), "--space", "--output", str(space)]) == 0
    card = SpaceCard.load(space / "README.md").data
    container = dict(line.split(maxsplit=1) for line in (space / "Dockerfile").read_text().splitlines() if line)
    assert (card.sdk, str(card.app_port)) == ("docker", container["EXPOSE"])
    assert "fastapi==" in (space / "requirements.txt").read_text()
    assert "Apache License" in (space / "cxrmate" / "LICENSE").read_text()
    assert not [f for f in space.rglob("*") if f.is_file() and str(tiny_model_folder).encode() in f.read_bytes()]

    # -S leaves out the hook of an editable install, and the Space's own folder comes first in any case.
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "PORT": "0"}
    command = [sys.executable, "-S", "-c", WATCHED_APP, *json.loads(container["CMD"])[1:]]
    with Popen(command, cwd=space, env=environment, stdout=PIPE, stderr=PIPE, text=True) as app:
        try:
            address = next(match[0] for line in app.stderr if (match := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as visitor:
                assert "Try the example" in visitor.get("/").text
                record = post(visitor, files / "one.dcm", agreement="true").json()
        finally:
            app.terminate()
        assert app.stdout.read() == ""
    expected = post(client, files / "one.dcm", agreement="true").json()
    assert record["model"] == "model"
    assert all(record[key] == expected[key] for key in ("findings", "impression", "agreement"))


@pytest.mark.parametrize("public", [False, True])
def test_an_uploaded_space_is_private_by_default(tiny_model_folder, monkeypatch, public):
    created, uploaded = {}, {}

    def upload_folder(self, folder_path, **options):
        uploaded.update(options, names={path.name for path in folder_path.iterdir()})

    monkeypatch.setattr(HfApi, "create_repo", lambda self, name, **options: created.update(options) or name)
    monkeypatch.setattr(HfApi, "upload_folder", upload_folder)
    assert main(["publish", str(tiny_model_folder), "--space", "--repo", "someone/demo", *["--public"] * public]) == 0
    assert (created["repo_type"], created["space_sdk"], created["private"]) == ("space", "docker", not public)
    assert (uploaded["repo_id"], uploaded["repo_type"]) == ("someone/demo", "space")
    assert uploaded["names"] == {"README.md", "Dockerfile", "app.py", "requirements.txt", "cxrmate", "model"}


def test_a_free_account_is_told_that_a_space_needs_a_paid_plan(tiny_model_folder, monkeypatch, capsys):
    def refuse(self, name, **options):
        raise HfHubHTTPError("402 Client Error", response=httpx.Response(402, request=httpx.Request("POST", "/")))

    monkeypatch.setattr(HfApi, "create_repo", refuse)
    assert main(["publish", str(tiny_model_folder), "--space", "--repo", "someone/demo"]) == 1
    assert "someone/demo: a Space needs a paid" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "environment", "host", "is_open"),
    [
        ([], {"CXRMATE_TOKEN": "secret"}, "127.0.0.1", False),
        (["--container"], {}, "127.0.0.1", False),
        (["--container"], {"CXRMATE_BEHIND_PROXY": "0"}, "127.0.0.1", False),
        (["--container"], {"CXRMATE_TOKEN": "secret"}, "0.0.0.0", False),
        (["--container"], {"CXRMATE_BEHIND_PROXY": "1"}, "0.0.0.0", True),
        (["--container"], {"SPACE_ID": "someone/demo"}, "0.0.0.0", True),
    ],
)
def test_the_app_is_reachable_only_where_something_guards_it(monkeypatch, arguments, environment, host, is_open):
    served = []
    monkeypatch.setattr("cxrmate.serving.server.serve", lambda options, *at: served.append((options.access.open, *at)))
    monkeypatch.setattr(os, "environ", environment | {"GRADIO_SERVER_PORT": "1234"})
    monkeypatch.setattr(sys, "argv", ["app.py", *arguments])
    exec((TEMPLATES / "space_app.py.in").read_text().format(name="demo"), {"__file__": "app.py"})
    assert served == [(is_open, host, 1234)]


@pytest.fixture
def handler():
    """It answers with what it gives the pipeline."""
    handler = object.__new__(runpy.run_path(str(TEMPLATES / "handler.py"))["EndpointHandler"])
    handler.pipeline = lambda studies, **options: [(studies[0], options)]
    return handler


def test_the_handler_passes_context_on_and_takes_no_path_for_a_prior(handler):
    context = {"indication": "Cough.", "present": ["Edema"]}
    answer = handler({"inputs": "YQ==", "parameters": context | {"prior_images": "Yg=="}})
    assert answer == ([b"a"], context | {"prior_images": [b"b"]})
    with pytest.raises(ValueError, match="must be base64"):
        handler({"inputs": "YQ==", "parameters": {"prior_images": ["earlier.png"]}})


def test_the_handler_refuses_what_the_toolkit_clipped(handler, make_chest):
    chest = make_chest(0)
    for bits in (10, 12, 16):
        deep = Image.fromarray(np.asarray(chest).astype(np.uint16) << bits - 8)
        with pytest.raises(ValueError, match="clipped to white"):
            handler({"inputs": deep.convert("RGB")})
    framed = ImageOps.expand(chest, 30, "white").convert("RGB")
    assert handler({"inputs": framed}) == ([framed], {})
